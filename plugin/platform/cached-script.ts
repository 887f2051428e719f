// Loads the bundle for Node with V8's compiled code, which the first test file of a run leaves for the others.
// Compiling it for each file would be half of the plugin's cost.
import type { Script } from 'node:vm'

export interface ScriptLoader {
  /** Gives the exports of a CommonJS file that lies beside `url`. */
  load(this: void, file: string): unknown
  /** V8 compiles a function at its first call, so call this once a test file has run. */
  saveCode(this: void): void
}

export function cachedScripts(url: string, entry: string, cacheFile: string): ScriptLoader {
  // Captured now, as a lazy part loads while a test may be spying on them.
  const { existsSync, readFileSync, renameSync, writeFileSync } = process.getBuiltinModule('fs')
  const { Script } = process.getBuiltinModule('vm')
  const { URL } = process.getBuiltinModule('url')
  const draft = `${cacheFile}-${process.pid}-${process.getBuiltinModule('worker_threads').threadId}`
  const savedCode = existsSync(cacheFile) ? readFileSync(cacheFile) : undefined
  const loaded = new Map<string, { script: Script; exports: object }>()

  function load(file: string): unknown {
    if (loaded.has(file)) return loaded.get(file)!.exports
    const location = new URL(file, url)
    const script = new Script(`(function (exports, require) {${readFileSync(location, 'utf8')}\n})`, {
      filename: location.href,
      cachedData: file === entry ? savedCode : undefined,
    })
    const exports = {}
    loaded.set(file, { script, exports })
    const evaluate = script.runInThisContext() as (exports: object, require: typeof load) => void
    evaluate(exports, load)
    return exports
  }

  function saveCode(): void {
    if (savedCode) return
    try {
      writeFileSync(draft, loaded.get(entry)!.script.createCachedData())
      renameSync(draft, cacheFile)
    } catch {
      // The next file compiles the bundle too.
    }
  }

  return { load, saveCode }
}

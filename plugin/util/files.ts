// Node's `fs` as it was before a test could spy on it or mock it.
import { nativesOf } from './node-api.js'
import { replace } from './patch.js'
import { builtin, runtime } from './realm.js'

const NAMES = [
  'closeSync',
  'existsSync',
  'fstatSync',
  'mkdirSync',
  'openSync',
  'readdirSync',
  'readFileSync',
  'readSync',
  'unlinkSync',
  'writeSync',
] as const

type Files = Pick<typeof import('node:fs'), (typeof NAMES)[number]> & { realPath(this: void, path: string): string }

function captureFiles(): Files {
  const natives = nativesOf('fs')
  const real = { ...natives }
  function install(versions: Record<string, unknown>): void {
    for (const name in real) Reflect.set(natives, name, versions[name])
  }
  // Node 20's `fs` passes each path through `path.toNamespacedPath`, which a test may have mocked.
  const path = builtin!('path')
  const toNamespacedPath: unknown = Reflect.get(path, 'toNamespacedPath')
  // The mock-fs package replaces the native functions that `fs` calls (the `fs` binding in Node's `lib/fs.js`), so the
  // real ones are put back for the length of a call.
  const unmocked =
    (fn: (...args: never[]) => unknown) =>
    (...args: never[]): unknown => {
      if (natives.open === real.open && path.toNamespacedPath === toNamespacedPath) return fn(...args)
      const mocked = { ...natives }
      const restorePath = replace(path, 'toNamespacedPath', toNamespacedPath)
      install(real)
      try {
        return fn(...args)
      } finally {
        install(mocked)
        restorePath()
      }
    }
  const fs = builtin!('fs')
  const named = Object.fromEntries(NAMES.map((name) => [name, unmocked(fs[name])]))
  // Node's other `realpathSync` is written in JS, and calls the `path.resolve` that a test may have mocked.
  return { ...named, realPath: unmocked(fs.realpathSync.native) } as unknown as Files
}

/** Undefined outside Node. */
export const files = runtime === 'Node' ? captureFiles() : undefined

// How Vitest gets modules in Node: it asks the host to transform each, and has its own ways of loading the others. This
// file patches the private `cachedModule` of Vitest's module runner, `runExternalModule` of `VitestModuleEvaluator`,
// the vm pools' `CommonjsExecutor` and `EsmExecutor`, and `__vitest_worker__.rpc.fetch`.
import type { Clock } from '../clock/clock.js'
import { packageOf } from '../sources/imports/loads.js'
import type { LoadWatcher } from '../sources/source.js'
import { CallSite } from '../util/call-site.js'
import { whenDone } from '../util/outcome.js'
import { missing } from '../util/patch-table.js'
import { Patches, patchOnce, type Undo } from '../util/patch.js'

interface ModuleRunner {
  evaluator?: { vm?: { externalModulesExecutor?: { cjs?: { requireCache?: Map<string, unknown> }; esm?: object } } }
}

const importListeners = new Set<(id: string) => unknown>()

/** Calls back inside each `import()` that Vitest handles, while the user's call is still on the stack. */
function onEachImport(runner: object, listener: (id: string) => unknown): Undo {
  const moduleRunner = Object(Reflect.get(runner, 'moduleRunner')) as object
  const unhook = patchOnce(moduleRunner, 'imports', (patches) =>
    patches.method('moduleRunner', moduleRunner, 'cachedModule', function (proceed, args) {
      for (const each of importListeners) each(String(args[0]))
      return proceed()
    }),
  )
  importListeners.add(listener)
  return () => {
    importListeners.delete(listener)
    unhook()
  }
}

export function watchNodeLoads(clock: Clock, runner: object, watcher: LoadWatcher): Undo {
  const moduleRunner = Object(Reflect.get(runner, 'moduleRunner')) as ModuleRunner
  const { evaluator = {} } = moduleRunner
  const patches = new Patches()

  // By the time of the load, the stack may have lost the user's import().
  const importedAt = new Map<string, CallSite>()
  patches.add(
    onEachImport(runner, (id) => {
      watcher.onImport()
      const url = id.replace(/^\/@fs|\?.*/gs, '')
      if (packageOf(url) || !/^[./]/.test(url)) {
        importedAt.set(packageOf(url) ?? packageOf(`/node_modules/${url}`)!, clock.sites.here())
      }
    }),
  )
  patches.method('moduleRunner', evaluator, 'runExternalModule', function (proceed, args) {
    const path = String(args[0])
    return watcher.timeImport(path, proceed, importedAt.get(packageOf(path) ?? ''))
  })

  const { cjs = {}, esm = {} } = (evaluator as ModuleRunner['evaluator'])?.vm?.externalModulesExecutor ?? {}
  const uncached = ([, path]: unknown[]): string | undefined =>
    cjs.requireCache?.has(path as string) ? undefined : String(path)
  patches.method('vmLoaders', cjs, 'loadCommonJSModule', watcher.timeRequires(uncached))
  patches.method('vmLoaders', esm, 'evaluateModule', function (proceed, args) {
    watcher.onImport()
    return watcher.timeImport(String((args[0] as { identifier: string }).identifier), proceed)
  })
  return patches.undo
}

type Fetch = (id: string, importer: unknown, environment: unknown, options?: { cached?: boolean }) => Promise<object>

/** Makes each transform a span until the undo. Evaluation comes after the fetch, and stays run time. */
export function watchNodeTransforms(clock: Clock, runner: object, labelOf: (id: string) => string): Undo {
  const worker = Reflect.get(globalThis, '__vitest_worker__') as { rpc?: { fetch?: Fetch } } | undefined
  const rpc = worker?.rpc
  if (!worker || typeof rpc?.fetch !== 'function') throw missing('moduleFetch')

  // By the time of the fetch, the stack may have lost the user's import().
  const patches = new Patches()
  const importedAt = new Map<unknown, CallSite>()
  patches.add(onEachImport(runner, (id) => importedAt.has(id) || importedAt.set(id, clock.sites.here())))

  /** The ids that Vite could not find, or left to Node. Asking for one again transforms nothing. */
  const untransformed = new Set<string>()
  // Vitest's `rpc` is a Proxy that makes its methods up, so the patch goes on a plain object in front of it.
  const rpcMethods = { fetch: ((...args) => rpc.fetch!(...args)) as Fetch }
  patches.method('moduleFetch', rpcMethods, 'fetch', (proceed, args) => {
    const [id, , , options] = args as Parameters<Fetch>
    if (options?.cached || untransformed.has(id)) return proceed()
    const callSite = importedAt.get(id) ?? clock.sites.here()
    const span = clock.open({ kind: 'transform', label: labelOf(id), counting: 'leaf', callSite }, 'background')
    untransformed.add(id)
    return whenDone(proceed, (error, result) => {
      if (result && 'externalize' in (result as object)) span.counting = 'never'
      else if (result) untransformed.delete(id)
      clock.close(span, error)
    })
  })
  worker.rpc = new Proxy(rpc, {
    get: (target, key): unknown => Reflect.get(key === 'fetch' ? rpcMethods : target, key),
  })
  patches.add(() => (worker.rpc = rpc))
  return patches.undo
}

interface EvaluatedModule {
  id: string
  file: string
  promise?: unknown
  evaluated: boolean
  imports: Set<string>
}

/**
 * The innermost modules that have begun to run and have not finished. `holder` has the `evaluatedModules` of Vite's
 * module runner. See packages/vite/src/module-runner/evaluatedModules.ts in Vite.
 */
export function unfinishedModules(holder: unknown): string[] {
  const { evaluatedModules } = Object(holder) as { evaluatedModules?: { idToModuleMap?: Map<string, EvaluatedModule> } }
  const unfinished = [...(evaluatedModules?.idToModuleMap?.values() ?? [])].filter(
    ({ promise, evaluated }) => promise && !evaluated,
  )
  return unfinished.filter(({ imports }) => !unfinished.some(({ id }) => imports.has(id))).map(({ file }) => file)
}

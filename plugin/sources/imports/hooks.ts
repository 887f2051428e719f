// Times the first load of a dependency in Node, by `import()` or `require()`. This file hooks the loaders of Node and
// of Vitest, and decides which calls begin a load. loads.ts keeps each load's span, and tells the load's code from
// other JS.
import type { Clock } from '../../clock/clock.js'
import { CallSite } from '../../util/call-site.js'
import { guard, isSwitchedOff } from '../../util/guard.js'
import { nodeApi } from '../../util/node-api.js'
import { whenDone } from '../../util/outcome.js'
import { type Around, Patches, type Undo } from '../../util/patch.js'
import { builtin, runtime } from '../../util/realm.js'
import type { SourceContext } from '../source.js'
import { beginLoad, endAllLoads, endLoad, type Load, locate, packageOf, runAs, runningLoad, switchTo } from './loads.js'

/**
 * The files that have been loaded, or tried. A file that was imported may be required later, so each way of loading has
 * its own set.
 */
const loaded = { required: new Set<string>(), imported: new Set<string>() }

/**
 * Whether `path` is being loaded for the first time. A new query in its URL, or deleting its entry in `require.cache`,
 * makes Node load a module again, and that is not a first load.
 */
function isFirstLoad(path: string, isImport: boolean): boolean {
  const earlier = isImport ? loaded.imported : loaded.required
  const file = isImport ? path.replace(/\?.*|#[^/]*$/s, '') : path
  const isFirst = !earlier.has(file)
  earlier.add(file)
  return isFirst
}

/** Finds the load that `path` belongs to, if any. `isNew` says that the load has just been begun for `path`. */
function loadOf(clock: Clock, path: string, isAsync: boolean, callSite?: CallSite): { load?: Load; isNew?: boolean } {
  const label = packageOf(path)
  if (!label) return {}
  const isFirst = isFirstLoad(path, isAsync)
  // Within a load, an import of the same file is one of its later stages.
  if (runningLoad() && (isFirst || isAsync)) return { load: runningLoad() }
  return isFirst ? { load: beginLoad(clock, label, callSite ?? clock.sites.here(), isAsync), isNew: true } : {}
}

function timeImport(clock: Clock, path: string, call: () => unknown, callSite?: CallSite): unknown {
  const { load, isNew } = loadOf(clock, path, true, callSite)
  if (!isNew) return runAs(clock, load, call)
  return whenDone(
    () => runAs(clock, load, call),
    (error) => endLoad(clock, load!, error),
  )
}

/** The stack frames that the plugin adds to a `require`: the wrapper, the guard, its `proceed`, and the hook below. */
const OWN_FRAMES = 4

/** Wraps a loader of CommonJS. `pathOf` gives undefined for a module that is cached. */
function timeRequires(clock: Clock, pathOf: (args: unknown[]) => string | undefined): Around<object> {
  return function (proceed, args) {
    const path = pathOf(args)
    if (path === undefined) return proceed()
    const { load, isNew } = loadOf(clock, path, false)
    const before = switchTo(clock, load)
    // Node's loader fills most of a stack's ten frames, so ours would push the caller's line out.
    const limit = Error.stackTraceLimit
    Reflect.set(Error, 'stackTraceLimit', limit + OWN_FRAMES)
    let failure: unknown
    try {
      return proceed()
    } catch (error) {
      throw (failure = error)
    } finally {
      if (Error.stackTraceLimit === limit + OWN_FRAMES) Reflect.set(Error, 'stackTraceLimit', limit)
      switchTo(clock, before)
      if (isNew) endLoad(clock, load!, failure)
    }
  }
}

interface ImportEvent {
  url: string
  parentURL: string
  error?: unknown
}

/**
 * Follows Node's tracing channel `module.import`, which from Node 22 on reports every `import()`, including those that
 * a dependency makes. See `lib/internal/modules/esm/loader.js` in Node.
 */
function watchImportChannel(clock: Clock, onImport: () => void): Undo {
  const calls = new WeakMap<object, { before: Load | undefined; own?: Load }>()
  const subscribers = {
    start: guard('nodeImports', (event: ImportEvent) => {
      const path = !isSwitchedOff('nodeImports') && locate(event.url, event.parentURL)
      if (!path) return
      const label = packageOf(path)
      if (label && runningLoad()) return
      onImport()
      const isFirst = isFirstLoad(`${path} ${event.url}`, true)
      const own = label === undefined || !isFirst ? undefined : beginLoad(clock, label, clock.sites.here(), true)
      calls.set(event, { before: switchTo(clock, own), own })
    }),
    end: guard('nodeImports', (event: ImportEvent) => {
      if (calls.has(event)) switchTo(clock, calls.get(event)!.before)
    }),
    asyncStart: guard('nodeImports', (event: ImportEvent) => {
      const own = calls.get(event)?.own
      if (own) endLoad(clock, own, event.error)
    }),
    asyncEnd() {},
    error() {},
  }
  const channel = builtin!('diagnostics_channel').tracingChannel<unknown, ImportEvent>('module.import')
  channel.subscribe(subscribers)
  return () => channel.unsubscribe(subscribers)
}

export function hookImports({ clock, vitest }: SourceContext): Undo {
  if (runtime !== 'Node') return () => {}
  return new Patches().allOrNone((all) => {
    // An `await` that begins while no promise hook is on never fires one, so its continuation would be taken for a
    // load's code. An empty hook is therefore switched on at the first import.
    let stopHook: (() => void) | undefined
    const onImport = (): void => void (stopHook ??= nodeApi!.promiseHooks.onBefore(() => {}) as () => void)
    all.add(() => stopHook?.())
    all.add(watchImportChannel(clock, onImport))
    all.add(
      vitest!.watchLoads({
        onImport,
        timeRequires: (pathOf) => timeRequires(clock, pathOf),
        timeImport: (...args) => timeImport(clock, ...args),
      }),
    )
    all.add(() => endAllLoads(clock))
    for (const path in builtin!('module').createRequire(builtin!('process').execPath).cache) loaded.required.add(path)

    // Node calls the undocumented `Module.prototype.load` only for a module that is not cached. See
    // `lib/internal/modules/cjs/loader.js` in Node.
    all.method(
      'commonJs',
      builtin!('module').prototype,
      'load',
      timeRequires(clock, ([path]) => String(path)),
    )
    // `spawnSync` and `Atomics.wait` sleep without the event loop. A load earns nothing while its code is in one of
    // them.
    function onBlock(): Undo {
      const before = switchTo(clock, undefined)
      return () => switchTo(clock, before)
    }
    all.add(vitest!.activity.listen({ onBlock }))
  }).undo
}

// Keeps a span for each dependency that is loading. A load earns only while its own code runs, or while it waits for
// its files. So each callback is traced to the load that set it up, and a callback that no load set up counts as run
// time.
import type { Clock } from '../../clock/clock.js'
import type { LiveSpan } from '../../clock/span.js'
import { type AsyncHook, createAsyncHook } from '../../util/async-hooks.js'
import type { CallSite } from '../../util/call-site.js'
import { files } from '../../util/files.js'
import { decodePath } from '../../util/format.js'
import { guard } from '../../util/guard.js'
import { nodeApi } from '../../util/node-api.js'
import { immediates } from '../../util/realm.js'

export interface Load {
  span: LiveSpan
  /** How many of the load's file reads are under way. */
  reads: number
}

/** In ms. A quicker load found its module cached. */
const SHORTEST_LOAD = 2
const FILE_READ = /^(?:FSREQ|FILEHANDLECLOSEREQ)/

const open = new Set<Load>()
const setUpBy = new WeakMap<object, Load>()
const reading = new WeakSet<object>()
let running: Load | undefined
let endOfTurn: NodeJS.Immediate | undefined
let tracer: { hook: AsyncHook; stopPromises?: () => void } | undefined

export function runningLoad(): Load | undefined {
  return running
}

/** Notes that the code of `load`, or of no load, runs from here on. Returns the load whose code was running. */
export function switchTo(clock: Clock, load: Load | undefined): Load | undefined {
  const before = running
  const next = load?.span.open ? load : undefined
  if (next === before) return before
  running = undefined
  if (before) clock.shift(before.span, 'queued')
  if (!next) return before
  // A pending immediate keeps the event loop from sleeping, so that no wait for a timer or the network is taken for the
  // load's code.
  endOfTurn ??= immediates!.setImmediate(guard('nodeImports', () => onEndOfTurn(clock)))
  clock.shift(next.span, 'blocking')
  running = next
  return before
}

function onEndOfTurn(clock: Clock): void {
  endOfTurn = undefined
  switchTo(clock, undefined)
  for (const { span, reads } of open) clock.shift(span, reads ? 'background' : 'queued')
}

function onCallback(clock: Clock, resource: object): void {
  const load = setUpBy.get(resource)
  if (load && reading.delete(resource)) load.reads--
  switchTo(clock, load)
}

function startTracing(clock: Clock): void {
  const { executionAsyncResource, promiseHooks } = nodeApi!
  const before = guard('nodeImports', (resource: object) => onCallback(clock, resource))
  function init(_id: number, type: string, _trigger: number, resource: object): void {
    if (!running) return
    setUpBy.set(resource, running)
    if (!FILE_READ.test(type)) return
    reading.add(resource)
    running.reads++
  }
  tracer ??= { hook: createAsyncHook({ init, before: () => before(executionAsyncResource()) }) }
  tracer.hook.enable()
  const onPromise = (promise: object): unknown => running && setUpBy.set(promise, running)
  // V8's promise hooks, unlike Node's async hooks, leave no mark on a promise, and also fire for promises that were
  // made before tracing began.
  tracer.stopPromises ??= promiseHooks.createHook({ init: onPromise, before }) as () => void
}

/**
 * Opens the span of a load. Tracing callbacks slows every promise, so it is started only for an async load, which may
 * go on after its call has returned.
 */
export function beginLoad(clock: Clock, label: string, callSite: CallSite, isAsync: boolean): Load {
  const span = clock.open(
    { kind: 'import', label, counting: 'leaf', onlyByName: true, callSite: callSite.release() },
    'queued',
  )
  const load = { span, reads: 0 }
  open.add(load)
  if (isAsync) startTracing(clock)
  return load
}

export function endLoad(clock: Clock, load: Load, error?: unknown): void {
  if (running === load) switchTo(clock, undefined)
  open.delete(load)
  if (clock.snapshot(load.span).ms < SHORTEST_LOAD) load.span.counting = 'never'
  clock.close(load.span, error)
  if (open.size || !tracer) return
  tracer.hook.disable()
  tracer.stopPromises?.()
  tracer.stopPromises = undefined
}

/** Calls `fn` as the code of `load`, or of no load. */
export function runAs<T>(clock: Clock, load: Load | undefined, fn: () => T): T {
  const before = switchTo(clock, load)
  try {
    return fn()
  } finally {
    switchTo(clock, before)
  }
}

/** Ends every open load. A load that outlived its test file would leave the tracing on. */
export function endAllLoads(clock: Clock): void {
  for (const load of open) endLoad(clock, load)
}

const PACKAGE = /^.*[\\/]node_modules[\\/]((?:@[^\\/]+[\\/])?[^\\/]+)/

/** The package that a real path or file URL lies in. Tools run the user's own code from dot-folders such as `.vite-temp`. */
export function packageOf(path: string): string | undefined {
  const name = PACKAGE.exec(decodePath(path))?.[1]
  return name?.startsWith('.') ? undefined : name?.replace('\\', '/')
}

/** Where an `import()` leads, at least as far as the package. Undefined for Node's own modules, and if nothing is there. */
export function locate(specifier: string, parentUrl: string): string | undefined {
  const { dirname, fileURLToPath, isBuiltin, URL } = nodeApi!
  const { existsSync, realPath } = files!
  if (isBuiltin(specifier)) return undefined
  if (specifier.startsWith('#')) return parentUrl
  try {
    // A linked package is the user's own, and only its real path says so.
    if (/^(?:\.{0,2}\/|\w+:)/.test(specifier)) return realPath(fileURLToPath(new URL(specifier, parentUrl)))
    const name = /^(?:@[^/]+\/)?[^/]+/.exec(specifier)![0]
    for (let inner = fileURLToPath(parentUrl); dirname(inner) !== inner; inner = dirname(inner)) {
      const folder = `${dirname(inner)}/node_modules/${name}`
      if (existsSync(folder)) return realPath(folder)
    }
    return undefined
  } catch {
    return undefined // the import reports that itself
  }
}

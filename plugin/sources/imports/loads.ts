// A load earns only while its own code runs, or while it waits for its files. So each callback is traced to the load
// that set it up: any other is somebody else's JS.
import type { AsyncHook } from 'node:async_hooks'
import { bus } from '../../clock/bus.js'
import type { LiveSpan } from '../../clock/span.js'
import type { CallSite } from '../../platform/call-site.js'
import { builtin, immediates } from '../../platform/realm.js'

export interface Load {
  span: LiveSpan
  /** Its file reads that are under way. */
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

/** Says whose code runs from now on, and returns whose did. */
export function switchTo(load: Load | undefined): Load | undefined {
  const before = running
  const next = load?.span.open ? load : undefined
  if (next === before) return before
  running = undefined
  if (before) bus.shift(before.span, 'queued')
  if (!next) return before
  // It keeps the loop from waiting, so that no wait for a timer or the network is taken for the load's code.
  endOfTurn ??= immediates!.setImmediate(onEndOfTurn)
  bus.shift(next.span, 'blocking')
  running = next
  return before
}

function onEndOfTurn(): void {
  endOfTurn = undefined
  switchTo(undefined)
  for (const { span, reads } of open) bus.shift(span, reads ? 'background' : 'queued')
}

function onCallback(resource: object): void {
  const load = setUpBy.get(resource)
  if (load && reading.delete(resource)) load.reads--
  switchTo(load)
}

function startTracing(): void {
  const { createHook, executionAsyncResource } = builtin!('async_hooks')
  function init(_id: number, type: string, _trigger: number, resource: object): void {
    if (!running) return
    setUpBy.set(resource, running)
    if (!FILE_READ.test(type)) return
    reading.add(resource)
    running.reads++
  }
  tracer ??= { hook: createHook({ init, before: () => onCallback(executionAsyncResource()) }) }
  tracer.hook.enable()
  // async_hooks misses the promises that were made before now.
  tracer.stopPromises ??= builtin!('v8').promiseHooks.onBefore(onCallback) as () => void
}

/** A load that may go on after its call has returned is traced. That slows every promise, so others are not. */
export function beginLoad(label: string, callSite: CallSite, isAsync: boolean): Load {
  const span = bus.open(
    { kind: 'import', label, counting: 'leaf', onlyByName: true, callSite: callSite.release() },
    'queued',
  )
  const load = { span, reads: 0 }
  open.add(load)
  if (isAsync) startTracing()
  return load
}

export function endLoad(load: Load, error?: unknown): void {
  if (running === load) switchTo(undefined)
  open.delete(load)
  if (bus.snapshot(load.span).ms < SHORTEST_LOAD) load.span.counting = 'never'
  bus.close(load.span, error)
  if (open.size || !tracer) return
  tracer.hook.disable()
  tracer.stopPromises?.()
  tracer.stopPromises = undefined
}

/** Calls `fn` as the code of `load`, or of no load. */
export function runAs<T>(load: Load | undefined, fn: () => T): T {
  const before = switchTo(load)
  try {
    return fn()
  } finally {
    switchTo(before)
  }
}

/** A load that outlives its test file would leave the tracing on. */
export function endAllLoads(): void {
  for (const load of open) endLoad(load)
}

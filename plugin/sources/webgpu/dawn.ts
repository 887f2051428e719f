// Dawn is the WebGPU of Node's `webgpu` package. While one of its promises is pending, Dawn polls the device: it looks
// up the global `setImmediate` and queues a native callback, which queues the next. This file relies on that
// undocumented loop. See `QueueTick` in Dawn's `src/dawn/node/binding/AsyncRunner.cpp`.
import type { Clock } from '../../clock/clock.js'
import type { LiveSpan } from '../../clock/span.js'
import { type AsyncHook, createAsyncHook } from '../../util/async-hooks.js'
import { nodeApi } from '../../util/node-api.js'
import { sourceOf } from '../../util/originals.js'
import type { Method, Undo } from '../../util/patch.js'
import { builtin, immediates, now, runtime, type TimerHandle, timers } from '../../util/realm.js'
import { awaitGpuWork, noteSighting, seenSince } from '../sightings.js'

/** How often the meter has seen Dawn poll, and the plugin's timer that checks on that. */
const nativePolls: { seen: number; checker?: object } = { seen: 0 }

/**
 * Dawn's poll is a nameless native function that it passes to setImmediate over and over. A promise's `resolve` looks
 * the same, but takes an argument. An immediate keeps its callback in the private `_onImmediate`: see
 * `lib/internal/timers.js` in Node.
 */
function isNativePoll({ _onImmediate: callback }: { _onImmediate?: unknown }): boolean {
  if (typeof callback !== 'function' || nodeApi!.isProxy(callback)) return false
  return !callback.name && !callback.length && sourceOf(callback as Method).includes('[native code]')
}

function isPollOrItsCheck(resource: object): boolean {
  if (!isNativePoll(resource)) return resource === nativePolls.checker
  nativePolls.seen++
  return true
}

/** Tells the meter that the thread is free while Dawn polls. */
export function ignoreDawnsPolls(clock: Clock): void {
  clock.meter.ignoreCallbacks?.(isPollOrItsCheck)
}

/** Dawn polls through the global `setImmediate`, so under fake timers its promises wait for the test, not the GPU. */
export function pollIsFaked(): boolean {
  const faked = Boolean(builtin) && 'clock' in Object(globalThis.setImmediate)
  if (faked) noteSighting('dawn under fake timers')
  return faked
}

/**
 * How often the plugin checks that Dawn is still polling, in ms. This limits what a span can earn after the poll is
 * lost, and is long enough to cover several of the short sleeps of a slowed event loop.
 */
const POLL_CHECK = 8
/** Spans that end only if Dawn polls, with the count of polls at the last check. */
const awaitingPoll = new Map<LiveSpan, number | undefined>()

/**
 * Lets `span` earn only while Dawn keeps polling. A poll that has once gone to a fake timer may never come back, and
 * the span would otherwise go on earning long after its compile.
 */
export function creditWhilePolling(clock: Clock, span: LiveSpan): void {
  if (!awaitingPoll.size) checkSoon(clock)
  awaitingPoll.set(span, undefined)
}

function checkSoon(clock: Clock): void {
  const timer = timers.setTimeout(() => checkPoll(clock), POLL_CHECK)
  timer.unref?.()
  nativePolls.checker = timer
}

function checkPoll(clock: Clock): void {
  // A Dawn that does not poll at all has lost nothing.
  const mayBeLost = pollIsFaked() || nativePolls.seen > 0 || seenSince('dawn under fake timers', 0)
  for (const [span, polls] of awaitingPoll) {
    const earning = span.entry.mode === 'background'
    const lost = mayBeLost && earning && polls === nativePolls.seen
    if (lost) {
      noteSighting('dawn under fake timers')
      clock.shift(span, 'queued')
    }
    if (lost || !span.open) awaitingPoll.delete(span)
    else awaitingPoll.set(span, earning ? nativePolls.seen : undefined)
  }
  if (awaitingPoll.size) checkSoon(clock)
}

/** The plugin's own waits that are under way, and the fake `setImmediate` that they have set aside. */
const realPoll: { waits: number; fake?: typeof setImmediate } = { waits: 0 }

/** Lets one of the plugin's own waits finish under fake timers. */
export async function withRealPoll(wait: () => unknown): Promise<void> {
  realPoll.waits++
  if (pollIsFaked()) {
    realPoll.fake = globalThis.setImmediate
    globalThis.setImmediate = immediates!.setImmediate
  }
  try {
    await wait()
  } finally {
    if (!--realPoll.waits) {
      // Unless the test has gone back to real timers meanwhile.
      if (realPoll.fake && 'clock' in globalThis.clearImmediate) globalThis.setImmediate = realPoll.fake
      realPoll.fake = undefined
    }
  }
}

let pollGuard: { hook: AsyncHook; users: number } | undefined

/**
 * Makes an async hook that puts the real `setImmediate` back while one of Dawn's polls runs, so that the next poll is
 * not queued on a fake timer.
 */
function createPollGuard(): AsyncHook {
  const { executionAsyncResource } = nodeApi!
  let fake: typeof setImmediate | undefined
  return createAsyncHook({
    before() {
      if (!('clock' in Object(globalThis.setImmediate)) || !isNativePoll(executionAsyncResource())) return
      fake = globalThis.setImmediate
      globalThis.setImmediate = immediates!.setImmediate
    },
    after() {
      if (fake) globalThis.setImmediate = fake
      fake = undefined
    },
  })
}

/**
 * Keeps Dawn polling until `until` settles, even under fake timers. Use it for a promise that the plugin has asked of
 * Dawn without the test knowing. If the test faked its timers meanwhile, the poll would be lost, and every later
 * promise of Dawn's with it.
 */
export function keepPolling(until: Promise<unknown>): void {
  if (runtime !== 'Node') return
  const guard = (pollGuard ??= { hook: createPollGuard(), users: 0 })
  if (!guard.users++) guard.hook.enable()
  // Dawn polls once more after its last promise.
  function release(): void {
    guard.users--
    if (!guard.users) guard.hook.disable()
  }
  void until.finally(() => immediates!.setImmediate(release))
}

/**
 * How long a wait lasts before Dawn's poll is slowed, in ms. A shorter wait leaves little garbage, and slowing the poll
 * would delay it noticeably.
 */
const SLOW_POLL_AFTER = 5

/**
 * After a long wait, this many further waits have the poll slowed from their start. On a busy machine most waits are
 * long.
 */
const WAITS_SLOWED_AT_ONCE = 4
let waitsToSlowAtOnce = 0

/**
 * Slows Dawn's poll during a long wait, until the function returned is called. At full speed the poll takes a core from
 * the GPU kernel, and its garbage is collected in some later test's time.
 */
function slowPollSoon(clock: Clock): Undo {
  if (runtime !== 'Node' || pollIsFaked()) return () => {}
  const start = now()
  let release: Undo | undefined
  let timer: TimerHandle | undefined
  const slowIdleLoop = (): void => void (release = clock.meter.slowIdleLoop?.())
  if (waitsToSlowAtOnce) slowIdleLoop()
  else (timer = timers.setTimeout(slowIdleLoop, SLOW_POLL_AFTER)).unref?.()
  return () => {
    waitsToSlowAtOnce = now() - start >= SLOW_POLL_AFTER ? WAITS_SLOWED_AT_ONCE : Math.max(0, waitsToSlowAtOnce - 1)
    timers.clearTimeout(timer)
    release?.()
  }
}

/**
 * Makes a call whose promise waits for the GPU. Within a test, suite or file, the time counts as GPU wait and Dawn's
 * poll is slowed.
 */
export function waitForDriver<T>(clock: Clock, call: () => T): T {
  if (!clock.findOwner()) return call()
  return awaitGpuWork(clock, call, slowPollSoon(clock))
}

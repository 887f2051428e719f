// Records when this page was waiting for the GPU process. Waits are recorded only once another page shares that
// process.
import { extend, type Interval } from '../../timeline/intervals.js'
import { heartbeatMeter, pageHeartbeat, pageHolder } from '../../clock/meters/heartbeat.js'
import { type Meter, withOwnWaits } from '../../clock/meters/meter.js'
import { whenDone } from '../../util/outcome.js'
import { now, type TimerHandle, timers } from '../../util/realm.js'

/** The shortest wait that is recorded, in ms. Another page cannot have held up a shorter wait by much. */
const SHORTEST = 5
/** In ms. A fence that takes less had next to nothing to wait for. */
const EMPTY_FENCE = 1
/** The most waits that are kept. This bounds the memory of a file in which nothing ever calls `takeWaits`. */
const MOST_KEPT = 10_000

const noted: Interval[] = []
let isNoting = false
let isStalled = false
let pending = 0
let watch: { timer: TimerHandle; meter?: Meter; readAt: number } | undefined

function note(start: number, end: number): void {
  extend(noted, start, end)
  if (noted.length > MOST_KEPT) noted.splice(0, MOST_KEPT / 2)
}

function noteFreeTime(): void {
  if (!watch?.meter) return
  const [from, to] = [watch.readAt, now()]
  watch.readAt = to
  const free = watch.meter.free(from, to)
  const freeUntil = free === to - from ? to : from + free
  note(from, freeUntil)
}

/**
 * Starts measuring when the thread is free, because JS that runs while a GPU promise is pending is not waiting. Holding
 * the thread in short tasks is exact but takes a core, so that is done only during another page's long compile. At
 * other times a heartbeat is used.
 */
function startMeter(): void {
  if (!watch) return
  noteFreeTime()
  watch.meter?.stop()
  const heartbeat = pageHeartbeat()
  watch.readAt = now()
  const meter = isStalled ? pageHolder(noteFreeTime) : heartbeat && heartbeatMeter(noteFreeTime, heartbeat)
  watch.meter = meter && withOwnWaits(meter)
  watch.meter?.start()
}

/** The page waits for the GPU until the function returned is called. */
function beginWait(): () => void {
  if (!pending++) watch = { timer: timers.setTimeout(startMeter, SHORTEST), readAt: 0 }
  return () => {
    if (--pending) return
    noteFreeTime()
    timers.clearTimeout(watch!.timer)
    watch!.meter?.stop()
    watch = undefined
  }
}

/** Makes a call whose promise waits for the GPU process. */
export function awaitGpu<T>(call: () => T): T {
  return isNoting ? whenDone(call, beginWait()) : call()
}

/** Makes a call that holds the thread until the GPU process answers. */
export function blockOnGpu<T>(call: () => T): T {
  if (!isNoting) return call()
  const start = now()
  try {
    return call()
  } finally {
    if (now() - start >= SHORTEST) note(start, now())
  }
}

/**
 * Runs the fence that keeps earlier commands out of a compile, and returns the ms of it that the compile is to earn.
 * A quick one is only the plugin's cost of timing that compile. A slow one waited for the test's work.
 */
export function fenceBeforeCompile(fence: () => unknown, clock = now): number {
  const start = clock()
  blockOnGpu(fence)
  const ms = clock() - start
  return ms < EMPTY_FENCE ? ms : 0
}

/**
 * Starts recording waits, if that has not begun yet. `stalled` says whether another page is in a long compile at this
 * moment.
 */
export function noteWaits(stalled: boolean): void {
  isNoting = true
  isStalled = stalled
  if (watch?.meter) startMeter()
}

export function isNotingWaits(): boolean {
  return isNoting
}

/** The waits since the last call. */
export function takeWaits(): Interval[] {
  noteFreeTime()
  return noted.splice(0)
}

/** Tells when the JS thread was free. It runs only while a background span is open. */
export interface Meter {
  start(): void
  stop(): void
  /** The free ms in the slice that ends now. */
  free(from: number, to: number): number
  /** Slows a loop that turns with nothing to do, as `start` does, until the function returned is called. */
  slowIdleLoop?(): () => void
  /** For a source that knows of callbacks that run no JS, such as a native poll. */
  ignoreCallbacks?(isEmpty: (resource: object) => boolean): void
}

/** `tick` books the time so far; a meter calls it whenever the thread's state changes. */
export type CreateMeter = (tick: () => void) => Meter

import { now } from '../../util/realm.js'

// During a page's blocking request to Vitest's process, or a deadline's look at the clock, no JS of the test's runs.
/** A meter is read after every few requests. */
const MOST_KEPT = 4
let latest: { start: number; end: number }[] = []

export function asOwnWait<T>(request: () => T, clock = now): T {
  if (latest.at(-1)?.end === Infinity) return request()
  const wait = { start: clock(), end: Infinity }
  latest = [...latest.slice(1 - MOST_KEPT), wait]
  try {
    return request()
  } finally {
    wait.end = clock()
  }
}

export function withOwnWaits(meter: Meter): Meter {
  function free(from: number, to: number): number {
    let total = meter.free(from, to)
    for (const { start, end } of latest) total += Math.max(0, Math.min(end, to) - Math.max(start, from))
    return Math.min(total, to - from)
  }
  return { ...meter, free }
}

/**
 * A meter tells when the JS thread was free, and runs only while a background span is open. In Node that is read from
 * the event loop (`event-loop.ts`). A page uses a heartbeat of low priority (`heartbeat.ts`), and where that comes late
 * or is not possible, it holds the thread in short tasks of its own (`holding.ts`).
 */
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

// The plugin's own waits, such as a page's blocking request to Vitest's process or a deadline's check, run none of the
// test's JS. `asOwnWait` notes them, and `withOwnWaits` has a meter count them as free time.
/** How many of the latest waits are kept. A meter is read after every few requests, so a few are enough. */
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

// A page's blocking requests to Vitest's process, and a deadline's looks at the clock. No JS of the test's runs
// meanwhile, so a meter counts them as free.
import { Math } from '../text/builtins.js'
import type { Meter } from './meter.js'
import { now } from './realm.js'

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

// A fixed piece of work that tells how fast this machine is, so that the baseline can scale its times.
import { builtin, now } from '../platform/realm.js'
import type { Reference } from '../protocol.js'
import { Math } from '../text/builtins.js'
import { roundMs } from '../text/format.js'

/** It must never change: baselines store how long it took. */
function round(table: Int32Array): void {
  for (let i = 0, a = 1; i < 100_000; i++) {
    a = Math.imul(a ^ (a >>> 9), 0x9e3779b1) + table[(a >>> 4) & 0x3fff]!
    table[i & 0x3fff] = a
  }
}

/** In ms. The long one must span many of the system's time slices, to see a busy machine. */
const LENGTH = { short: 3, long: 150 }
const FEWEST_ROUNDS = 6
/** An idle machine's noise stays under this. */
const IDLE_LOAD = 1.25

/** A page's clock is coarse. But a reading as long as a time slice would take a busy machine for a slow one. */
function roundsInOneReading(): number {
  if (builtin) return 1
  const start = now()
  let tick = 0
  while (!tick) tick = now() - start
  return tick < 1 ? 2 : 4
}

export function runReference(length: keyof typeof LENGTH): Reference {
  const table = new Int32Array(0x4000)
  const times: number[] = []
  const together = roundsInOneReading()
  const start = now()
  for (let last = start; times.length < FEWEST_ROUNDS || last - start < LENGTH[length];) {
    for (let i = 0; i < together; i++) round(table)
    times.push(now() - last)
    last += times.at(-1)!
  }
  // The first rounds run before the JIT has optimised them, and a quick one is one that nothing interrupted.
  const quick = times.toSorted((a, b) => a - b)[times.length >> 2]! || 1
  const load = length === 'long' ? Math.max(1, (now() - start) / (quick * times.length)) : undefined
  return { ms: quick / together, load }
}

/** Noise only ever adds to a short one, and would hide a suspect, so the quicker of those counts. */
export function combine(before: Reference, after: Reference): Reference {
  if (!before.load || !after.load) return { ms: roundMs(Math.min(before.ms, after.ms)) }
  // A browser's own start-up can crowd one of the two. On a machine that is busy, one can find a quiet core.
  const isIdle = Math.min(before.load, after.load) < IDLE_LOAD
  return { ms: roundMs((before.ms + after.ms) / 2), load: isIdle ? 1 : roundMs(Math.max(before.load, after.load)) }
}

// A fixed piece of work that tells how fast this machine is, so that the baseline can scale its times.
import type { Reference, WaitedSplit } from '../protocol.js'
import { roundMs } from '../util/format.js'
import { builtin, now } from '../util/realm.js'

/** It must never change: baselines store how long it took. */
function round(table: Int32Array): void {
  for (let i = 0, a = 1; i < 100_000; i++) {
    a = Math.imul(a ^ (a >>> 9), 0x9e3779b1) + table[(a >>> 4) & 0x3fff]!
    table[i & 0x3fff] = a
  }
}

/** In ms. The long one must span many of the system's time slices, to see a busy machine. */
const LENGTH = { short: 3, long: 150 }
/** On a busy machine the JIT's own thread waits for a core too, and the first readings of a long one are far too slow. */
const FEWEST_READINGS = { short: 6, long: 48 }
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
  for (let last = start; times.length < FEWEST_READINGS[length] || last - start < LENGTH[length];) {
    for (let i = 0; i < together; i++) round(table)
    times.push(now() - last)
    last += times.at(-1)!
  }
  // The first rounds run before the JIT has optimised them, and a quick one is one that nothing interrupted.
  const quick = times.toSorted((a, b) => a - b)[times.length >> 2]! || 1
  const load = length === 'long' ? Math.max(1, (now() - start) / (quick * times.length)) : undefined
  return { ms: quick / together, load }
}

/** Noise and load only ever add to one, and would hide a suspect. So the quicker counts, unless both are long and idle. */
export function combine(before: Reference, after: Reference, { run, cpuWait = 0 }: WaitedSplit): Reference {
  const quicker = roundMs(Math.min(before.ms, after.ms))
  if (!before.load || !after.load) return { ms: quicker }
  // A browser's own start-up can crowd one of the two, and on a busy machine one can find a quiet core. The wait of the
  // file between them then decides.
  const [least, most] = [Math.min(before.load, after.load), Math.max(before.load, after.load)]
  const hasFileWaited = run > IDLE_LOAD * (run - cpuWait)
  return {
    ms: most < IDLE_LOAD ? roundMs((before.ms + after.ms) / 2) : quicker,
    load: (hasFileWaited ? most : least) < IDLE_LOAD ? 1 : roundMs(most),
  }
}

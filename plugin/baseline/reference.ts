// A fixed piece of work that tells how fast this machine is, so that the baseline can scale its times.
import type { Reference, WaitedSplit } from '../protocol.js'
import { roundMs } from '../util/format.js'
import { builtin, now } from '../util/realm.js'

/** One round of the reference work. This code must never change, because baselines store how long it took. */
function round(table: Int32Array): void {
  for (let i = 0, a = 1; i < 100_000; i++) {
    a = Math.imul(a ^ (a >>> 9), 0x9e3779b1) + table[(a >>> 4) & 0x3fff]!
    table[i & 0x3fff] = a
  }
}

/**
 * How long the reference work runs, in ms. A long run must span many of the system's time slices, to show whether the
 * machine is busy.
 */
const LENGTH = { short: 3, long: 150 }
/**
 * The fewest readings in a run. On a busy machine the JIT's own thread waits for a core too, so the first readings are
 * far too slow, and a long run needs many more.
 */
const FEWEST_READINGS = { short: 6, long: 48 }
/** A load under this counts as an idle machine, whose noise does not reach it. */
const IDLE_LOAD = 1.25

/**
 * How many rounds are timed together. A page's clock is too coarse for a single round. But a reading as long as a time
 * slice would make a busy machine look like a slow one, so the number stays small.
 */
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
  // The reading at the lower quartile stands for the machine's speed. Slower ones ran before the JIT had optimised the
  // code, or were interrupted.
  const quick = times.toSorted((a, b) => a - b)[times.length >> 2]! || 1
  const load = length === 'long' ? Math.max(1, (now() - start) / (quick * times.length)) : undefined
  return { ms: quick / together, load }
}

/**
 * Combines the reference runs from before and after a file. Noise and load only ever make a run slower, and a slow
 * reference would hide a slow test. So the quicker run counts, unless both were long and found the machine idle, in
 * which case their mean counts.
 */
export function combine(before: Reference, after: Reference, { run, cpuWait = 0 }: WaitedSplit): Reference {
  const quicker = roundMs(Math.min(before.ms, after.ms))
  if (!before.load || !after.load) return { ms: quicker }
  // The two runs may disagree on the load: a browser's own start-up can crowd one, and on a busy machine one can find a
  // quiet core. The CPU wait of the file that ran between them then decides.
  const [least, most] = [Math.min(before.load, after.load), Math.max(before.load, after.load)]
  const hasFileWaited = run > IDLE_LOAD * (run - cpuWait)
  return {
    ms: most < IDLE_LOAD ? roundMs((before.ms + after.ms) / 2) : quicker,
    load: (hasFileWaited ? most : least) < IDLE_LOAD ? 1 : roundMs(most),
  }
}

// A wait inside a compile is off the clock already. These tell what is left of a thread's wait.
import { Math } from '../../text/builtins.js'
import { OWN_THREAD, type Usage } from './reader.js'

/** In ms, of the period of one thread's counts. */
interface Overlap {
  offTheClock: number
  /** The time beside a compile that it did not earn, in all of which the test's thread had work to do. */
  occupied: number
}

/** A wait is taken to lie in the time that is off the clock, but for the thread's share of it while occupied. */
export function onTheClock(usage: Usage, { offTheClock, occupied }: Overlap): Usage {
  const { thread, cpu, wait, sleepsSoundly, besideCompile: earlier = 0 } = usage
  if (!wait || (!offTheClock && !occupied)) return usage
  const spreadOver = sleepsSoundly ? cpu + wait : usage.to - usage.from
  const share = thread === OWN_THREAD && occupied ? Math.min(1, occupied / spreadOver) : 0
  const besideCompile = Math.min(wait, earlier + wait * share)
  return { ...usage, wait: Math.max(wait - offTheClock, besideCompile), besideCompile }
}

/**
 * The same for compiles that were learnt of late. V8's lie scattered through the thread's own work, so the work that is
 * left keeps its share of the wait.
 */
export function apartFromLateCompiles(usage: Usage, overlap: Overlap): Usage {
  const { thread, cpu, wait } = usage
  const left = onTheClock(usage, overlap)
  if (left === usage || thread !== OWN_THREAD) return left
  return { ...left, wait: Math.max(left.wait, wait * (1 - overlap.offTheClock / (cpu + wait))) }
}

// Explains the time of tasks that are over the baseline, from a profile of their whole file.
import type { Period } from '../../clock/late.js'
import type { CpuWait } from '../../cpu/cpu-wait.js'
import type { Explanation, WaitedSplit } from '../../protocol.js'
import { largestPartOf } from './cause.js'
import type { Profile } from './profile.js'

const isWithin = (time: number, { from, to }: Period): boolean => from <= time && time <= to

export function explainSlowdown(
  cpu: CpuWait | undefined,
  profile: Profile,
  period: Period,
  split: WaitedSplit,
  compiles: Period[],
): Explanation {
  const cause = largestPartOf(split, cpu?.workIn(period)?.own)?.is
  if (cause && cause !== 'busy') return { cause }
  const isRunTime = (time: number): boolean => isWithin(time, period) && !compiles.some((each) => isWithin(time, each))
  return { cause, functions: profile(isRunTime) }
}

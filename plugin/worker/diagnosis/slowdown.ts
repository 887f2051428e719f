// Explains the time of tasks that are over the baseline, from a profile of their whole file.
import { bus } from '../../clock/bus.js'
import type { Period } from '../../clock/cpu-wait/reader.js'
import type { Explanation, WaitedSplit } from '../../protocol.js'
import { largestPartOf } from './cause.js'
import type { Profile } from './profile.js'

const isWithin = (time: number, { from, to }: Period): boolean => from <= time && time <= to

export function explainSlowdown(profile: Profile, period: Period, split: WaitedSplit, compiles: Period[]): Explanation {
  const cause = largestPartOf(split, bus.ledger.cpu?.workIn(period)?.own)?.is
  if (cause && cause !== 'busy') return { cause }
  const isRunTime = (time: number): boolean => isWithin(time, period) && !compiles.some((each) => isWithin(time, each))
  return { cause, functions: profile(isRunTime) }
}

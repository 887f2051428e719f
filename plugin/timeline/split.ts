// The one place where wall time is divided into compile time and run time. All of this is pure.
import type { Period, WaitedSplit } from '../protocol.js'
import { extend, type Interval, union } from './intervals.js'
import type { Timeline } from './timeline.js'
import { coveredIn, msIn, type Track } from './track.js'

/**
 * The compile time of someone who is credited with some spans only, as a budget is with those of its own test. An
 * account is brought up to date only when one of those spans changes, so a span costs nothing to other tests.
 */
export interface Account {
  /** The ms that were credited up to the time `since`. */
  earned: number
  since: number
  /** How many of the account's spans are earning, and how many of those are not in the background. */
  open: number
  foreground: number
  /** Anyone else's span is credited too while it holds the thread. */
  takesBlocking: boolean
  /** The late evidence of the account's own spans, except what `takesBlocking` already covers. */
  late?: Track
}

/** The ms that an account has earned up to `time`, without late evidence. */
export function earnedBy(timeline: Timeline, account: Account, time: number): number {
  const period = { from: account.since, to: time }
  if (account.foreground) return account.earned + msIn(timeline.compile, period)
  const whileFree = account.open ? msIn(timeline.free, period) : 0
  return account.earned + whileFree + (account.takesBlocking ? msIn(timeline.blocking, period) : 0)
}

function lateCredit(timeline: Timeline, period: Period, account: Account | undefined): number {
  if (!account) return msIn(timeline.late, period)
  return msIn(account.late, period) + (account.takesBlocking ? msIn(timeline.lateBlocking, period) : 0)
}

/**
 * Divides `period` into compile time and run time. Without an account, every span is credited. With one, the account
 * must have been opened as `period` began.
 */
export function split(timeline: Timeline, period: Period, account?: Account): WaitedSplit {
  const wall = period.to - period.from - msIn(timeline.paused, period)
  const live = account ? earnedBy(timeline, account, period.to) : msIn(timeline.compile, period)
  const compile = Math.min(wall, live + lateCredit(timeline, period, account))
  return { wall, compile, run: wall - compile }
}

/** The part of `run` that was a wait for GPU work. Undefined if no GPU was used in the period. */
export function gpuWaitIn(timeline: Timeline, period: Period, run: number): number | undefined {
  const waited = msIn(timeline.gpuWait, period)
  if (!waited && timeline.gpuUsedAt <= period.from) return undefined
  // Late evidence may show that the wait was for a compile.
  return Math.max(0, Math.min(run, waited - msIn(timeline.late, period)))
}

export const runTimeIn = (timeline: Timeline, period: Period): number => split(timeline, period).run

/** The period that starts at `from` and lasts for `wall` ms, not counting the pauses within it. */
export function periodOf({ paused }: Timeline, from: number, wall: number): Period {
  let to = from + wall
  for (const [start, end] of coveredIn(paused, { from, to: Infinity })) if (start < to) to += end - start
  return { from, to }
}

/** The parts of `period` in which no span was open, and that no late evidence or pause has taken. */
export function unclaimedIn({ compile, late, paused }: Timeline, period: Period): Interval[] {
  const gaps: Interval[] = []
  let { from } = period
  for (const [start, end] of union([compile, late, paused].flatMap((track) => coveredIn(track, period)))) {
    extend(gaps, from, start)
    from = end
  }
  extend(gaps, from, period.to)
  return gaps
}

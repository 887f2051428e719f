// How long a test's timers would have taken on an idle machine. It is a pure function.
import { Math } from '../../text/builtins.js'
import { curveOf } from '../curve.js'
import { type Interval, union } from '../late.js'
import type { Period, Usage } from './reader.js'
import { clip, type Evidence, type Times } from './spared.js'

/** In ms. A timer that is due this soon counts as fired, so that a deadline can act before its callback runs. */
export const ABOUT_TO_FIRE = 10
/** In ms. A longer timer is taken for a sleep, though a slow poll looks the same. */
export const LONGEST_INTERVAL = 250
/** A thread that waits longer than this for each ms of work only woke up now and then. No poll was waiting for it. */
const MOST_SLOWDOWN = 19
/** A thread with work for less than this share of the time may only be doing chores, as dozens in a browser do. */
const STEADY_SHARE = 0.25

export interface Timer extends Period {
  /** It cannot be cleared, so it fires also if what it guards is long over. Several in a row are no chain. */
  isGuard?: boolean
}

/** How much of the time in `timers` the work that a poll could be waiting for has waited for a core. */
function polledWaitIn(timers: Interval[], threads: Usage[]): number {
  const asleep = curveOf(timers)
  const meanwhile = new Map<string, Times & { watched: number }>()
  for (const usage of threads) {
    const overlap = asleep.growth(usage)
    if (!overlap) continue
    const share = overlap / (usage.to - usage.from)
    const { cpu = 0, wait = 0, watched = 0 } = meanwhile.get(usage.thread) ?? {}
    meanwhile.set(usage.thread, {
      cpu: cpu + share * usage.cpu,
      wait: wait + share * usage.wait,
      watched: watched + overlap,
    })
  }
  let total = 0
  for (const { cpu, wait, watched } of meanwhile.values()) {
    const forWork = Math.min(wait, MOST_SLOWDOWN * cpu)
    const steadiness = Math.min(1, (cpu + forWork) / (STEADY_SHARE * watched))
    total += steadiness * forWork
  }
  return total
}

/** A timer takes as long whatever goes on beside it. A chain of short ones may be a poll, which ends with the work. */
export function sleptIn(period: Period, fired: Timer[], { threads, excusable }: Evidence): number {
  if (!fired.length) return 0
  const cover = (timers: Period[]): Interval[] =>
    union(timers.map((timer) => clip(timer, period)).map(({ from, to }) => [from, to]))
  const timeIn = (covered: Interval[]): number => covered.reduce((sum, [from, to]) => sum + excusable({ from, to }), 0)
  const chain = fired.filter(({ isGuard }) => !isGuard)
  const all = cover(chain)
  const sleeps = cover(chain.filter(({ from, to }) => Math.round(to - from) > LONGEST_INTERVAL))
  const longest = fired.reduce((most, timer) => Math.max(most, excusable(clip(timer, period))), 0)
  return Math.max(longest, timeIn(sleeps), timeIn(all) - polledWaitIn(all, threads))
}

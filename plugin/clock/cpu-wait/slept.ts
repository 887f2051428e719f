// How long a test's timers would have taken on an idle machine. It is a pure function.
import { Math } from '../../text/builtins.js'
import { curveOf } from '../curve.js'
import { union } from '../late.js'
import type { Period } from './reader.js'
import type { Evidence, Times } from './spared.js'

/** A thread that waits longer than this for each ms of work only woke up now and then. No poll was waiting for it. */
const MOST_SLOWDOWN = 19

/** One timer takes as long whatever goes on beside it. A chain of them may be a poll, which ends when the work does. */
export function sleptIn(fired: Period[], { threads, excusable }: Evidence): number {
  if (!fired.length) return 0
  const sleeps = union(fired.map((sleep) => [sleep.from, sleep.to]))
  const asleep = curveOf(sleeps)
  let chain = sleeps.reduce((sum, [from, to]) => sum + excusable({ from, to }), 0)

  const meanwhile = new Map<string, Times>()
  for (const usage of threads) {
    const share = usage.to > usage.from ? asleep.growth(usage) / (usage.to - usage.from) : 0
    const { cpu = 0, wait = 0 } = meanwhile.get(usage.thread) ?? {}
    meanwhile.set(usage.thread, { cpu: cpu + share * usage.cpu, wait: wait + share * usage.wait })
  }
  for (const { cpu, wait } of meanwhile.values()) chain -= Math.min(wait, MOST_SLOWDOWN * cpu)

  return fired.reduce((longest, sleep) => Math.max(longest, excusable(sleep)), Math.max(0, chain))
}

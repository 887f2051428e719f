// How much sooner a team would have been done if nothing outside it had wanted the cores. It is a pure function.
import { Array, Math } from '../../text/builtins.js'
import type { MachineUsage, Period, Usage } from './reader.js'

/** In ms. A window is long enough to hold several of the system's time slices. */
const WINDOW = 100
/** Some of every window is judged, so that a hang always runs out of time. */
const MOST_SPARED = 0.95
/** With less work than this outside the team the machine was idle: in ms, and as a share of the time. */
const BACKGROUND = { ms: 10, share: 0.15 }

export interface Evidence {
  threads: Usage[]
  machine: MachineUsage[]
  /** May be a fraction, under a container's quota. */
  cores: number
  /** The ms of a period that can be excused at all. */
  excusable: (period: Period) => number
}

export function shareWithin({ from, to }: Period, period: Period): number {
  const overlap = Math.min(to, period.to) - Math.max(from, period.from)
  return overlap > 0 ? overlap / (to - from) : 0
}

export function totalWithin<T extends Period>(items: T[], period: Period, read: (item: T) => number): number {
  return items.reduce((sum, item) => sum + read(item) * shareWithin(item, period), 0)
}

type Window = Period & { threads: Map<string, { cpu: number; wait: number }> }

function cutIntoWindows(threads: Usage[], { from, to }: Period): Window[] {
  const count = Math.max(1, Math.round((to - from) / WINDOW))
  const length = (to - from) / count
  const windows = Array.from({ length: count }, (_, at): Window => ({
    from: from + at * length,
    to: from + (at + 1) * length,
    threads: new Map(),
  }))
  for (const usage of threads) {
    for (let at = Math.max(0, Math.floor((usage.from - from) / length)); at < count; at++) {
      const window = windows[at]!
      if (window.from >= usage.to) break
      const share = shareWithin(usage, window)
      const { cpu = 0, wait = 0 } = window.threads.get(usage.thread) ?? {}
      window.threads.set(usage.thread, { cpu: cpu + share * usage.cpu, wait: wait + share * usage.wait })
    }
  }
  return windows
}

function sparedInWindow(window: Window, { cores, excusable }: Evidence): number {
  const length = excusable(window)
  let cpu = 0
  let wait = 0
  let busiest = { cpu: 0, wait: 0 }
  for (const thread of window.threads.values()) {
    cpu += thread.cpu
    wait += thread.wait
    if (thread.wait > 0 && thread.cpu >= busiest.cpu) busiest = thread
  }
  // The work of the part that cannot be excused is no concern of the rest.
  const work = (Math.max(cpu, busiest.cpu) * length) / (window.to - window.from)
  const sideBySide = Math.min(busiest.wait, length - work / cores)
  const handingOver = Math.min(wait, length - work / Math.min(1, cores))
  return Math.max(0, Math.min(Math.max(sideBySide, handingOver), MOST_SPARED * length))
}

export function sparedIn(period: Period, evidence: Evidence): number {
  const { threads, machine, cores, excusable } = evidence
  const length = period.to - period.from
  const teamCpu = totalWithin(threads, period, ({ cpu }) => cpu)
  // Under a quota of half a core, each ms of another's work holds the team up for two.
  const outside = (totalWithin(machine, period, ({ busy }) => busy) - teamCpu) / Math.min(1, cores)
  if (outside < BACKGROUND.ms + BACKGROUND.share * length) return 0
  const spared = cutIntoWindows(threads, period).reduce((sum, window) => sum + sparedInWindow(window, evidence), 0)
  const runShare = excusable(period) / length
  return Math.max(0, Math.min(spared, outside, runShare * (length - teamCpu / cores)))
}

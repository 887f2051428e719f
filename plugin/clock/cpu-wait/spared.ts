// How much sooner a team would have been done if nothing outside it had wanted the cores. It is a pure function.
import { Array, Math } from '../../text/builtins.js'
import { type MachineUsage, type Period, POLL, REQUEST, type Usage } from './reader.js'

/** In ms. A window holds several of a thread's time slices, so it grows with the load. */
const WINDOW = { shortest: 100, work: 25 }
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

export function clip({ from, to }: Period, period: Period): Period {
  return { from: Math.max(from, period.from), to: Math.min(to, period.to) }
}

export function shareWithin({ from, to }: Period, period: Period): number {
  const overlap = Math.min(to, period.to) - Math.max(from, period.from)
  return overlap > 0 ? overlap / (to - from) : 0
}

export function totalWithin<T extends Period>(items: T[], period: Period, read: (item: T) => number): number {
  return items.reduce((sum, item) => sum + read(item) * shareWithin(item, period), 0)
}

const workOf = ({ thread, cpu }: Usage): number => (thread === POLL ? 0 : cpu)

export type Times = Pick<Usage, 'cpu' | 'wait'>
type Window = Period & { threads: Map<string, Times>; besideCompile: number }

function cutIntoWindows({ threads, excusable }: Evidence, { from, to }: Period, count: number): Window[] {
  const length = (to - from) / count
  const windows = Array.from({ length: count }, (_, at): Window => ({
    from: from + at * length,
    to: from + (at + 1) * length,
    threads: new Map(),
    besideCompile: 0,
  }))
  for (const usage of threads) {
    const onTheClock = usage.wait && excusable(usage)
    const isEven = !onTheClock || onTheClock === usage.to - usage.from
    for (let at = Math.max(0, Math.floor((usage.from - from) / length)); at < count; at++) {
      const window = windows[at]!
      if (window.from >= usage.to) break
      const share = shareWithin(usage, window)
      // What is left of a wait lies in the time that is on the clock.
      const waitShare = isEven ? share : excusable(clip(usage, window)) / onTheClock
      const { cpu = 0, wait = 0 } = window.threads.get(usage.thread) ?? {}
      window.threads.set(usage.thread, { cpu: cpu + share * workOf(usage), wait: wait + waitShare * usage.wait })
      window.besideCompile += waitShare * (usage.besideCompile ?? 0)
    }
  }
  return windows
}

/** Of the threads that waited, the one that ran longest. */
function busiestIn({ threads }: Window): Times {
  let busiest: Times = { cpu: 0, wait: 0 }
  for (const thread of threads.values()) if (thread.wait > 0 && thread.cpu >= busiest.cpu) busiest = thread
  return busiest
}

/** The ms of wait for each ms of work. */
const slowdownOf = ({ cpu, wait }: Times): number => (cpu > 0 ? wait / cpu : 0)

/** Over the whole of a period. */
interface Load {
  /** That of the busiest thread. */
  slowdown: number
  /** The share of the machine's work that was not the team's. */
  outsideShare: number
}

/** How many threads were at work side by side. */
function parallelismIn({ threads, from, to }: Window, { slowdown, outsideShare }: Load): number {
  // The counts leave out what the threads did during a request.
  const counted = Math.max(1, to - from - (threads.get(REQUEST)?.wait ?? 0))
  let parallelism = 0
  for (const { cpu, wait } of threads.values()) {
    if (!wait) continue
    // A helper that starves must not pass for one that is always at work.
    const ready = (cpu + Math.min(wait, cpu * slowdown)) / counted
    // One that works only now and then may have waited for the teammate that woke it, as it does on an idle machine.
    parallelism += ready * (outsideShare + (1 - outsideShare) * Math.min(1, ready))
  }
  return Math.max(1, parallelism)
}

/** The team's waits are spared, but not the time that its work would take on an idle machine. */
function sparedInWindow(window: Window, load: Load, { cores, excusable }: Evidence): number {
  const length = excusable(window)
  let cpu = 0
  let wait = 0
  for (const thread of window.threads.values()) {
    cpu += thread.cpu
    wait += thread.wait
  }
  const busiest = busiestIn(window)
  const slowdown = Math.max(load.slowdown, slowdownOf(busiest))
  const whenIdle = Math.max(busiest.cpu, cpu / Math.min(cores, parallelismIn(window, { ...load, slowdown })))
  // The work in the part that cannot be excused is no concern of the rest.
  const needed = (whenIdle * length) / (window.to - window.from)
  // Beside a compile the team's work is the compile's, which the test's own thread has no need of.
  return Math.max(0, Math.min(wait, Math.max(length - needed, window.besideCompile), MOST_SPARED * length))
}

export function sparedIn(period: Period, evidence: Evidence): number {
  const { threads, machine, cores, excusable } = evidence
  const length = period.to - period.from
  const teamCpu = totalWithin(threads, period, ({ cpu }) => cpu)
  // Under a quota of half a core, each ms of another's work holds the team up for two.
  const outside = (totalWithin(machine, period, ({ busy }) => busy) - teamCpu) / Math.min(1, cores)
  if (outside < BACKGROUND.ms + BACKGROUND.share * length) return 0
  const [whole] = cutIntoWindows(evidence, period, 1)
  const load = { slowdown: slowdownOf(busiestIn(whole!)), outsideShare: outside / (outside + teamCpu) }
  const windowLength = Math.max(WINDOW.shortest, WINDOW.work * (1 + load.slowdown))
  const windows = cutIntoWindows(evidence, period, Math.max(1, Math.round(length / windowLength)))
  const spared = windows.reduce((sum, window) => sum + sparedInWindow(window, load, evidence), 0)
  const workShare = totalWithin(threads, period, workOf) / cores / length
  const leastJudged = workShare * (excusable(period) - whole!.besideCompile)
  return Math.max(0, Math.min(spared, outside, excusable(period) - leastJudged))
}

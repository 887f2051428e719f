// Works out how much of a stretch a busy machine excuses. The counts do not say what a test was waiting for, so there
// are two bounds: a lenient one for timeouts, and a strict one for budgets. A test's "team" is its own thread and every
// thread and process that works for it. All of this is pure. Only the wait for a core is excused: load also makes the
// same work take more CPU time, through shared caches, and that extra time is not excused.
import type { Period, Usage, WaitedSplit } from '../protocol.js'
import { sumOf } from '../util/numbers.js'
import { clip, type Interval, union } from './intervals.js'
import { runTimeIn } from './split.js'
import { OWN_THREAD, samplesIn, type Timeline, type Wait } from './timeline.js'
import { msIn } from './track.js'

/** In ms. A slice holds several of the scheduler's turns, and is short enough for its work to be of one sort. */
const SLICE = 100
/** At least a twentieth of every slice counts against the test, so that a hang always runs out of time. */
const MOST_SLOWDOWN = 20
/** The machine counts as idle if the work outside the team is less than `ms` plus this share of the time. */
const BACKGROUND = { ms: 10, share: 0.15 }
/** A wait for a core that is under `ms`, or under this share of the run time, is noise and is not excused. */
export const LEAST_WAIT = { ms: 10, share: 0.05 }

/** A page cannot tell its Workers' threads apart, so a wait for one is a wait for the least starved of them. */
export const ANY_WORKER = 'any Worker'

interface Slice extends Period {
  /** The ms of the slice that can be excused. `busy` and `threads` hold the counts of that time alone. */
  length: number
  busy: number
  threads: Map<string, Usage>
}

/** The ms of a period in which a child process ran whose counts have not been read yet. */
export const unseenIn = ({ cpu }: Timeline, { from, to }: Period): number =>
  msIn(cpu.children, { from: Math.max(from, cpu.childrenSeenUntil), to })

/** Only run time can be excused, and only that in which all of the team was seen. */
const excusableIn = (timeline: Timeline, period: Period): number =>
  Math.max(0, runTimeIn(timeline, period) - unseenIn(timeline, period))

const significant = (wait: number, run: number): number =>
  wait >= LEAST_WAIT.ms && wait >= LEAST_WAIT.share * run ? Math.min(wait, run) : 0

/** Counts are spread evenly over the time between two readings, and the part within compile time is dropped. */
function cutIntoSlices(timeline: Timeline, period: Period): Slice[] {
  const { threads, machine, cores } = timeline.cpu
  const first = Math.floor(period.from / SLICE)
  const slices = Array.from({ length: Math.ceil(period.to / SLICE) - first }, (_, at): Slice => {
    const part = clip({ from: (first + at) * SLICE, to: (first + at + 1) * SLICE }, period)
    return { ...part, length: excusableIn(timeline, part), busy: 0, threads: new Map() }
  })
  let last = { from: 0, to: 0, ms: 0 }
  function spread(counted: Period, add: (slice: Slice, share: number) => void): void {
    const from = Math.max(0, Math.floor(counted.from / SLICE) - first)
    for (let at = from; at < slices.length && slices[at]!.from < counted.to; at++) {
      const part = clip(counted, slices[at]!)
      // The threads of one reading come one after the other, and mostly have the same period.
      if (part.from !== last.from || part.to !== last.to) last = { ...part, ms: excusableIn(timeline, part) }
      if (part.to > part.from) add(slices[at]!, last.ms / (counted.to - counted.from))
    }
  }
  for (const usage of samplesIn(machine, period)) spread(usage, (slice, share) => (slice.busy += share * usage.busy))
  for (const usage of samplesIn(threads, period)) {
    spread(usage, (slice, share) => {
      const total = slice.threads.get(usage.thread) ?? { ...usage, cpu: 0, wait: 0 }
      total.worksFor = usage.worksFor
      total.helper = usage.helper
      total.cpu += share * usage.cpu
      total.wait += share * usage.wait
      slice.threads.set(usage.thread, total)
    })
  }
  // Under a quota the machine has cores to spare that the tests cannot use, and their load holds nobody up.
  for (const slice of slices) slice.busy = Math.min(slice.busy, cores * slice.length)
  return slices
}

/**
 * The wait of one thread that may be excused. A helper that only wakes up now and then, as dozens in a browser do, may
 * wait long for next to no work, so a helper's wait is capped in proportion to its CPU time.
 */
function waitOf(usage: Usage | undefined): number {
  if (!usage) return 0
  return usage.thread === OWN_THREAD ? usage.wait : Math.max(0, Math.min(usage.wait, (MOST_SLOWDOWN - 1) * usage.cpu))
}

function busiestOf(threads: Usage[]): Usage | undefined {
  return threads.reduce<Usage | undefined>((most, usage) => (most && most.cpu >= usage.cpu ? most : usage), undefined)
}

const teamOf = ({ threads }: Slice): Usage[] => [...threads.values()].filter(({ worksFor }) => !worksFor)

type Reading = 'lenient' | 'strict'

function outsideLoad({ busy, threads }: Slice, reading: Reading): number {
  const isOutside = ({ worksFor }: Usage): boolean => reading === 'lenient' && worksFor === 'several files'
  return busy - sumOf([...threads.values()], (usage) => (isOutside(usage) ? 0 : usage.cpu))
}

/**
 * The ms for which outside load could have held the team up, over the whole stretch. A team uses its quota in bursts,
 * so a single slice can show cores taken by others where the whole stretch has none.
 */
const heldByOthers = (slices: Slice[], cores: number, reading: Reading): number =>
  sumOf(slices, (slice) => outsideLoad(slice, reading)) / cores

function wasIdle(slices: Slice[], cores: number, reading: Reading): boolean {
  // Under a quota of half a core, each ms of another's work holds the team up for two.
  const outside = sumOf(slices, (slice) => outsideLoad(slice, reading)) / Math.min(1, cores)
  return outside < BACKGROUND.ms + BACKGROUND.share * sumOf(slices, ({ length }) => length)
}

function mostExcused(slice: Slice, cores: number, reading: Reading): number {
  const { length, threads } = slice
  const bounds = [
    sumOf([...threads.values()], waitOf),
    outsideLoad(slice, reading) / cores,
    length - (busiestOf(teamOf(slice))?.cpu ?? 0),
    length - length / MOST_SLOWDOWN,
  ]
  return Math.max(0, Math.min(...bounds))
}

/** The ms that a timeout excuses. A timer takes as long on any machine, so the longest of `sleeps` is never excused. */
export function lenientReading(timeline: Timeline, period: Period, run: number, sleeps: Period[] = []): number {
  const { cores, threads } = timeline.cpu
  const allWaits = sumOf(samplesIn(threads, period), ({ wait }) => wait)
  if (!significant(allWaits, run)) return 0
  const slices = cutIntoSlices(timeline, period)
  if (wasIdle(slices, cores, 'lenient')) return 0
  const wait = sumOf(slices, (slice) => mostExcused(slice, cores, 'lenient'))
  const floor = sleeps.reduce((most, sleep) => Math.max(most, runTimeIn(timeline, clip(sleep, period))), 0)
  return significant(Math.min(wait, heldByOthers(slices, cores, 'lenient'), run - floor), run)
}

function waitOfHelper(team: Usage[], helper: string | undefined): number {
  if (helper === undefined) return 0
  if (helper !== ANY_WORKER) return waitOf(busiestOf(team.filter((usage) => usage.helper === helper)))
  const workers = team.filter((usage) => usage.helper !== undefined)
  return workers.length ? Math.min(...workers.map(waitOf)) : 0
}

export interface StrictReading {
  ms: number
  /** The `on` of the waits that cost the most of the excuse. */
  heldBackBy?: string
}

/**
 * The ms that a budget excuses, which are never more than the lenient `cpuWait`. While the code may have been waiting
 * for several things, only the CPU wait of the least starved of them is excused. A timer, for one, never waits for a
 * core, so nothing is excused while the code waits for a timer.
 */
export function strictReading(
  timeline: Timeline,
  period: Period,
  { run, cpuWait = 0 }: WaitedSplit,
  waits: Wait[],
): StrictReading {
  const { cores } = timeline.cpu
  const slices = cutIntoSlices(timeline, period).filter(({ length }) => length > 0)
  if (wasIdle(slices, cores, 'strict')) return { ms: 0 }
  const withheld = new Map<string, number>()
  const toCome = waits.toSorted((a, b) => b.from - a.from)
  let open: Wait[] = []
  let ms = 0
  for (const slice of slices) {
    open = open.filter(({ to }) => to > slice.from)
    while (toCome.length && toCome.at(-1)!.from < slice.to) open.push(toCome.pop()!)
    const team = teamOf(slice)
    const most = Math.min(mostExcused(slice, cores, 'strict'), waitOf(busiestOf(team)))
    const losses = open.map((wait) => ({ wait, loss: most - Math.min(most, waitOfHelper(team, wait.helper)) }))
    let covered: Interval[] = []
    let coveredMs = 0
    ms += most
    for (const { wait, loss } of losses.toSorted((a, b) => b.loss - a.loss)) {
      const part = clip(wait, slice)
      covered = union([...covered, [part.from, part.to]])
      const added = sumOf(covered, ([from, to]) => excusableIn(timeline, { from, to })) - coveredMs
      coveredMs += added
      ms -= (loss * added) / slice.length
      withheld.set(wait.on, (withheld.get(wait.on) ?? 0) + (loss * added) / slice.length)
    }
  }
  const [costliest] = [...withheld].filter(([, lost]) => lost > 0).toSorted(([, a], [, b]) => b - a)
  return {
    ms: significant(Math.min(ms, cpuWait, heldByOthers(slices, cores, 'strict')), run),
    heldBackBy: costliest?.[0],
  }
}

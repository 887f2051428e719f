// A test on a busy machine waits for a core. A reader (`readers/`) gives the system's counts for the test's threads and
// children, and `waits.ts` notes what else the test was waiting for. This class appends both to the timeline, and asks
// `timeline/readings.ts` how much of a stretch they excuse.
import type { Clock } from '../clock/clock.js'
import type { Need, Stretch } from '../clock/ledger.js'
import { mayBelongTo, type Owner } from '../clock/owner.js'
import type { Period, Split, WaitedSplit } from '../protocol.js'
import type { Activity, TimerNote } from '../sources/activity/activity.js'
import { clip, intersection, type Interval, union } from '../timeline/intervals.js'
import { LEAST_WAIT, lenientReading, strictReading, type StrictReading, unseenIn } from '../timeline/readings.js'
import { periodOf, runTimeIn } from '../timeline/split.js'
import { addSample, OWN_THREAD, samplesIn, type Timeline, type Wait } from '../timeline/timeline.js'
import { addSegment, msIn } from '../timeline/track.js'
import { sumOf } from '../util/numbers.js'
import { now } from '../util/realm.js'
import type { CpuReader } from './counts.js'
import { NO_IDLE_CORE } from './readers/estimate.js'
import { WaitLog, type WatchWaits } from './waits.js'

export interface CpuParts {
  clock: Clock
  activity: Activity
  reader: CpuReader
  cores: number
  watchWaits: WatchWaits
}

/** In ms. A page that is free has been sent counts within this time. */
const LATELY = 500

/** Counts may be as old as this share of the time that is judged. */
const MOST_STALE = 0.01

/** Stands for the owner of a timer that any of several tests may have set. */
const UNCLEAR = {}

export class CpuWait {
  /** The log of what else the test was waiting for, which the strict reading needs. */
  readonly waits: WaitLog
  readonly #parts: CpuParts
  readonly #timeline: Timeline
  /** The timers that have come due, under whoever set them and under each suite around that. */
  readonly #sleeps = new WeakMap<object, TimerNote[]>()
  /** How many requests and child processes are going on, as of `#bookedUntil`. */
  readonly #open = { requests: 0, children: 0 }
  #bookedUntil = 0
  readonly #readAt = { any: -Infinity, exactly: -Infinity }

  constructor(parts: CpuParts) {
    const { clock, activity, watchWaits } = parts
    this.#parts = parts
    this.#timeline = clock.timeline
    clock.timeline.cpu.cores = parts.cores
    this.waits = new WaitLog(clock.timeline.cpu, activity, watchWaits)
    // Counts are read where compile time begins or ends, to keep a CPU wait in the compile apart from one in run time.
    const onChange = (): unknown => clock.live.size <= 1 && this.#read()
    clock.subscribe({ onShift: onChange, onEnd: onChange })
    activity.listen({
      onTimer: (timer) => timer.isSleep && timer.to - timer.from >= LEAST_WAIT.ms && this.#addSleep(timer),
      onWait: (on) => (['action', 'command', 'software GPU'].includes(on) ? this.begin('requests') : undefined),
    })
  }

  get seesWaits(): boolean {
    return this.#parts.reader.seesWaits
  }

  get seesTeam(): boolean {
    return this.seesWaits && this.#parts.reader.seesTeam
  }

  /** Drops the samples of earlier files, as no verdict looks back beyond the start of its file. */
  startFile(): void {
    this.#read()
    const { threads, machine, occupied } = this.#timeline.cpu
    this.#sleeps.delete(UNCLEAR)
    threads.length = machine.length = occupied.length = 0
  }

  /** Takes a reading, if one is due. */
  tick(): void {
    this.#read()
    this.waits.checkpoint()
  }

  /** Brings the counts up to date. In a page this makes a blocking request. */
  settle(): void {
    this.#read(true)
  }

  /**
   * In a page, gets the counts of a stretch that has just ended, without blocking. Undefined if there is no need. With
   * `ifBusy`, nothing is fetched if the latest counts show an idle machine.
   */
  fetch({ run }: Split, ifBusy = false): Promise<unknown> | undefined {
    const { reader } = this.#parts
    if (!reader.fetch || run < LEAST_WAIT.ms) return undefined
    if (ifBusy && !this.mayBeBusy()) return undefined
    return reader.fetch().then(() => this.#read())
  }

  /** False if recent counts show an idle core, so that newer ones would excuse nothing. */
  mayBeBusy(): boolean {
    this.#read()
    const lately = { from: now() - LATELY, to: now() }
    return !samplesIn(this.#timeline.cpu.machine, lately).length || this.hadNoIdleCore(lately)
  }

  /** Adds the lenient reading to each split of a stretch that starts now. `mayBlock`: a page may block to settle it. */
  follow({ start, read, settle }: Stretch<Split>, owner: Owner, mayBlock = true): Stretch {
    const withWait = (split: Split, isExact: boolean, need?: Need): WaitedSplit => {
      // Tests that end together share one reading.
      const isRecent =
        isExact && need !== 'report'
          ? now() - this.#readAt.exactly < MOST_STALE * split.run
          : now() - this.#readAt.any < MOST_STALE * split.wall
      if (split.run >= LEAST_WAIT.ms && !isRecent) this.#read(isExact)
      return this.withLenient(start, split, owner)
    }
    this.tick()
    return {
      start,
      read: () => withWait(read(), false),
      settle: (need) =>
        withWait(
          settle(need),
          (mayBlock && (need !== 'report' || this.mayBeBusy())) || !this.#parts.reader.fetch,
          need,
        ),
    }
  }

  withLenient(start: number, split: WaitedSplit, owner: Owner): WaitedSplit {
    const { wall, run } = split
    if (!this.seesWaits) return split
    const period = periodOf(this.#timeline, start, wall)
    split.cpuWait = run < LEAST_WAIT.ms ? 0 : lenientReading(this.#timeline, period, run, this.sleepsIn(period, owner))
    return split
  }

  /** The strict reading of a stretch whose lenient one is in `split`. */
  strict(start: number, split: WaitedSplit, waits?: Wait[]): StrictReading {
    if (!split.cpuWait) return { ms: 0 }
    const period = periodOf(this.#timeline, start, split.wall)
    return strictReading(this.#timeline, period, split, waits ?? this.waits.within(period))
  }

  /** The CPU time, in run time, of the test's own thread and of the rest of its team. Undefined if it is not known. */
  workIn(period: Period): { own: number; others: number } | undefined {
    const { threads } = this.#timeline.cpu
    if (!threads.some(({ thread }) => thread === OWN_THREAD)) return undefined
    const work = { own: 0, others: 0 }
    for (const usage of samplesIn(threads, period).filter(({ worksFor }) => !worksFor)) {
      const share = runTimeIn(this.#timeline, clip(usage, period)) / (usage.to - usage.from)
      work[usage.thread === OWN_THREAD ? 'own' : 'others'] += share * usage.cpu
    }
    return work
  }

  /**
   * The part of `intervals` that is not credited yet, and in which the test's thread surely had nothing to do. The
   * counts do not say when in a sample the thread worked, so all of its work is taken to lie within `intervals`. With
   * `byCpuTime`, the thread's wait for a core does not count as work.
   */
  whileFree(intervals: Interval[], { byCpuTime = false } = {}): Interval[] {
    const all = union(intervals)
    if (!all.length) return []
    this.settle()
    const unclaimed = this.#parts.clock.unclaimed(all)
    const free: Interval[] = []
    for (const { from, to, ms, cpu = ms } of samplesIn(this.#timeline.cpu.occupied, {
      from: all[0]![0],
      to: Infinity,
    })) {
      const parts = intersection(all, [[from, to]])
      let spare =
        sumOf(parts, ([start, end]) => runTimeIn(this.#timeline, { from: start, to: end })) - (byCpuTime ? cpu : ms)
      for (const [start, end] of intersection(unclaimed, [[from, to]]).toReversed()) {
        if (spare > 0) free.push([Math.max(start, end - spare), end])
        spare -= end - start
      }
    }
    return union(free)
  }

  /** The names of the Workers and children that have had a real share of a core in `period`. */
  helpersAtWork(period: Period): string[] {
    const work = new Map<string, number>()
    for (const { helper, cpu } of samplesIn(this.#timeline.cpu.threads, period)) {
      if (helper) work.set(helper, (work.get(helper) ?? 0) + cpu)
    }
    return [...work].flatMap(([helper, cpu]) => (cpu >= LEAST_WAIT.ms ? [helper] : []))
  }

  /** The timers that `owner` has set, and that came due in `period`. */
  sleepsIn(period: Period, owner: Owner): TimerNote[] {
    const isOwn = (sleep: TimerNote): boolean => sleep.from >= owner.start - 1 && mayBelongTo(sleep.owner, owner)
    const holders: object[] = [owner.shared ? owner.parent! : owner, UNCLEAR]
    return holders.flatMap((holder) => samplesIn(this.#sleeps.get(holder) ?? [], period)).filter(isOwn)
  }

  hadNoIdleCore(period: Period): boolean {
    return (
      sumOf(samplesIn(this.#timeline.cpu.machine, period), ({ from, to, idle }) => idle - NO_IDLE_CORE * (to - from)) <
      0
    )
  }

  /**
   * Whether a child process ran in `period` whose counts could not be read, so that nothing was excused for that time.
   */
  missedWorkIn(period: Period): boolean {
    return unseenIn(this.#timeline, period) > 0
  }

  /** Notes that a page's request, or a child process, goes on until the function returned is called. */
  begin(what: 'requests' | 'children'): () => void {
    const change = (by: number): void => {
      this.#bookOpen()
      this.#open[what] += by
    }
    change(1)
    return () => change(-1)
  }

  #addSleep(timer: TimerNote): void {
    let holder: Partial<Owner> | undefined = timer.owner?.shared ? UNCLEAR : timer.owner
    for (; holder; holder = holder.parent) {
      if (!this.#sleeps.has(holder)) this.#sleeps.set(holder, [])
      addSample(this.#sleeps.get(holder)!, timer)
    }
  }

  #bookOpen(): void {
    const [from, to] = [this.#bookedUntil, now()]
    this.#bookedUntil = to
    if (this.#open.requests) addSegment(this.#timeline.cpu.requests, from, to)
    if (this.#open.children) addSegment(this.#timeline.cpu.children, from, to)
  }

  #read(forVerdict = false): void {
    const { reader } = this.#parts
    const { cpu } = this.#timeline
    const counts = reader.read(forVerdict)
    this.#bookOpen()
    cpu.childrenSeenUntil = reader.childrenSeenUntil ?? 0
    if (!counts) return
    this.#readAt.any = this.#bookedUntil
    if (forVerdict) this.#readAt.exactly = this.#bookedUntil
    for (const occupied of counts.occupied) addSample(cpu.occupied, occupied)
    for (const usage of counts.machine) addSample(cpu.machine, usage)
    for (const usage of counts.threads) {
      const asked = usage.onRequest ? msIn(cpu.requests, usage) / (usage.to - usage.from) : 1
      addSample(cpu.threads, { ...usage, wait: asked * usage.wait })
    }
  }
}

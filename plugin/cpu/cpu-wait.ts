// Keeps the counts of a test file, and tells how much of any stretch in it was a wait for a CPU.
import type { Clock } from '../clock/clock.js'
import { clip, Curve, curveOf, intersection, type Interval, union } from '../clock/intervals.js'
import type { Stretch } from '../clock/ledger.js'
import { mayBelongTo, type Owner } from '../clock/owner.js'
import type { MachineUsage, Period, Split, Usage, WaitedSplit } from '../protocol.js'
import type { Activity, TimerNote } from '../sources/activity/activity.js'
import { now } from '../util/realm.js'
import { type CpuReader, History, type Occupied, OWN_THREAD } from './counts.js'
import { NO_IDLE_CORE } from './readers/estimate.js'
import { type Evidence, LEAST_WAIT, lenientReading, strictReading, type StrictReading, type Wait } from './readings.js'
import { WaitLog, type WatchWaits } from './waits.js'

export interface CpuParts {
  clock: Clock
  activity: Activity
  reader: CpuReader
  cores: number
  watchWaits: WatchWaits
  /** The times in which a part of the team was at work and could not be read. */
  unseenIn?: (period: Period) => Period[]
}

/** In ms. A page that is free has been sent counts within this time. */
const LATELY = 500

const significant = (wait: number, run: number): number =>
  wait >= LEAST_WAIT.ms && wait >= LEAST_WAIT.share * run ? Math.min(wait, run) : 0

export class CpuWait {
  /** What the strict reading needs to know. */
  readonly waits: WaitLog
  readonly #parts: CpuParts
  readonly #threads = new History<Usage>()
  readonly #machine = new History<MachineUsage>()
  readonly #occupied = new History<Occupied>()
  /** The timers that have come due, and that set a floor. */
  readonly #sleeps = new History<TimerNote>()
  /** The time in which a page has asked for an action or for GPU work. */
  readonly #asking = new Curve()
  #requests = 0
  #askedUntil = 0

  constructor(parts: CpuParts) {
    const { clock, activity, watchWaits } = parts
    this.#parts = parts
    this.waits = new WaitLog(activity, watchWaits)
    // A reading at each end of a compile keeps its wait apart from that of the run time.
    clock.subscribe({ onShift: () => this.#read(), onEnd: () => this.#read() })
    activity.listen({
      onTimer: (timer) => timer.isSleep && timer.to - timer.from >= LEAST_WAIT.ms && this.#sleeps.add(timer),
      onWait: (on) => (['action', 'command', 'software GPU'].includes(on) ? this.#beginRequest() : undefined),
    })
  }

  get seesWaits(): boolean {
    return this.#parts.reader.seesWaits
  }

  get seesTeam(): boolean {
    return this.seesWaits && this.#parts.reader.seesTeam
  }

  /** No verdict looks back beyond the start of its file. */
  startFile(): void {
    this.#read()
    for (const history of [this.#threads, this.#machine, this.#occupied, this.#sleeps]) history.clear()
  }

  /** Takes a reading, if one is due. */
  tick(): void {
    this.#read()
    this.waits.checkpoint()
  }

  /** Brings the counts up to date. A page blocks for that. */
  settle(): void {
    this.#read(true)
  }

  /**
   * In a page, gets the counts of a stretch that has just ended, without blocking. Undefined if there is no need.
   * `ifBusy`: the latest counts will do if they show an idle machine.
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
    return !this.#machine.since(lately.from).length || this.hadNoIdleCore(lately)
  }

  /** Adds the lenient reading to each split of a stretch that starts now. `mayBlock`: a page may block to settle it. */
  follow({ start, read, settle }: Stretch<Split>, owner: Owner, mayBlock = true): Stretch {
    const withWait = (split: Split, forVerdict: boolean): WaitedSplit => {
      if (split.run >= LEAST_WAIT.ms) this.#read(forVerdict)
      return this.withLenient(start, split, owner)
    }
    this.tick()
    return {
      start,
      read: () => withWait(read(), false),
      settle: (need) =>
        withWait(settle(need), (mayBlock && (need !== 'report' || this.mayBeBusy())) || !this.#parts.reader.fetch),
    }
  }

  withLenient(start: number, split: WaitedSplit, owner: Owner): WaitedSplit {
    const { wall, run } = split
    if (this.seesWaits) {
      split.cpuWait =
        run < LEAST_WAIT.ms ? 0 : this.#lenient(this.#parts.clock.pauses.periodOf(start, wall), run, owner)
    }
    return split
  }

  /** The strict reading of a stretch whose lenient one is in `split`. */
  strict(start: number, { wall, run, cpuWait = 0 }: WaitedSplit, waits?: Wait[]): StrictReading {
    if (!cpuWait) return { ms: 0 }
    const period = { from: start, to: start + wall }
    const { ms, heldBackBy } = strictReading(period, this.#evidence(period), waits ?? this.waits.within(period))
    return { ms: significant(Math.min(ms, cpuWait), run), heldBackBy }
  }

  /** The CPU time, in run time, of the test's own thread and of the rest of its team. Undefined if it is not known. */
  workIn(period: Period): { own: number; others: number } | undefined {
    const threads = this.#threads.since(-Infinity)
    if (!threads.some(({ thread }) => thread === OWN_THREAD)) return undefined
    const runTimeIn = this.#parts.clock.runTimeSince(period.from)
    const work = { own: 0, others: 0 }
    for (const usage of threads.filter(({ from, to, doubt }) => !doubt && to > period.from && from < period.to)) {
      const share = runTimeIn(clip(usage, period)) / (usage.to - usage.from)
      work[usage.thread === OWN_THREAD ? 'own' : 'others'] += share * usage.cpu
    }
    return work
  }

  /**
   * The part of `intervals` that is not credited yet, and in which the test's thread surely had nothing to do: all its
   * work is taken to lie in them. `byCpuTime`: its wait for a core is not work.
   */
  whileFree(intervals: Interval[], { byCpuTime = false } = {}): Interval[] {
    const all = union(intervals)
    if (!all.length) return []
    this.settle()
    const { clock } = this.#parts
    const runTimeIn = clock.runTimeSince(all[0]![0])
    const unclaimed = clock.late.unclaimed(all, now())
    const free: Interval[] = []
    for (const { from, to, ms, cpu = ms } of this.#occupied.since(all[0]![0])) {
      const parts = intersection(all, [[from, to]])
      let spare = parts.reduce(
        (sum, [start, end]) => sum + runTimeIn({ from: start, to: end }),
        -(byCpuTime ? cpu : ms),
      )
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
    for (const { helper, cpu } of this.#threads.since(period.from)) {
      if (helper) work.set(helper, (work.get(helper) ?? 0) + cpu)
    }
    return [...work].flatMap(([helper, cpu]) => (cpu >= LEAST_WAIT.ms ? [helper] : []))
  }

  /** The timers that `owner` has set, and that came due in `period`. */
  sleepsIn(period: Period, owner: Owner): TimerNote[] {
    const isOwn = (sleep: TimerNote): boolean => sleep.from >= owner.start - 1 && mayBelongTo(sleep.owner, owner)
    return this.#sleeps.since(period.from).filter((sleep) => sleep.from < period.to && isOwn(sleep))
  }

  hadNoIdleCore(period: Period): boolean {
    const machine = this.#machine.since(period.from).filter(({ from }) => from < period.to)
    return machine.reduce((spare, { from, to, idle }) => spare + idle - NO_IDLE_CORE * (to - from), 0) < 0
  }

  /** A part of the team could not be read, so nothing was excused for that time. */
  missedWorkIn(period: Period): boolean {
    return Boolean(this.#parts.unseenIn?.(period).length)
  }

  #lenient(period: Period, run: number, owner: Owner): number {
    const wait = lenientReading(period, this.#evidence(period))
    if (!wait) return 0
    const runTimeIn = this.#parts.clock.runTimeSince(period.from)
    const floor = this.sleepsIn(period, owner).reduce(
      (most, sleep) => Math.max(most, runTimeIn(clip(sleep, period))),
      0,
    )
    return significant(Math.min(wait, run - floor), run)
  }

  #evidence(period: Period): Evidence {
    const { clock, cores, unseenIn } = this.#parts
    const runTimeIn = clock.runTimeSince(period.from)
    const unseen = curveOf((unseenIn?.(period) ?? []).map(({ from, to }) => [from, to]))
    return {
      threads: this.#threads.since(period.from),
      machine: this.#machine.since(period.from),
      cores,
      excusable: (part) => Math.max(0, runTimeIn(part) - unseen.growth(part)),
    }
  }

  #bookRequests(): void {
    const time = now()
    if (this.#requests) this.#asking.add(this.#askedUntil, time, time - this.#askedUntil)
    this.#askedUntil = time
  }

  #beginRequest(): () => void {
    this.#bookRequests()
    this.#requests++
    return () => {
      this.#bookRequests()
      this.#requests--
    }
  }

  #read(forVerdict = false): void {
    const counts = this.#parts.reader.read(forVerdict)
    if (!counts) return
    this.#bookRequests()
    for (const occupied of counts.occupied) this.#occupied.add(occupied)
    for (const usage of counts.machine) this.#machine.add(usage)
    for (const usage of counts.threads) {
      const asked = usage.onRequest ? this.#asking.growth(usage) / (usage.to - usage.from) : 1
      this.#threads.add({ ...usage, wait: asked * usage.wait })
    }
  }
}

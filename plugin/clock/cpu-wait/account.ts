// Keeps what a reader has said, and tells how much of any stretch was a wait for a CPU.
import { Math } from '../../text/builtins.js'
import { Curve, curveOf } from '../curve.js'
import type { LateTime } from '../late.js'
import { encloses, mayBelongTo, type Owner } from '../owner.js'
import { NO_IDLE_CORE } from './estimate.js'
import { apartFromLateCompiles, onTheClock } from './on-the-clock.js'
import { type CpuReader, type MachineUsage, OWN_THREAD, type Period, POLL, type Usage } from './reader.js'
import { ABOUT_TO_FIRE, sleptIn, type Timer } from './slept.js'
import { shareWithin, sparedIn, totalWithin } from './spared.js'

/** A timer that a test has set. */
export interface Sleep extends Timer {
  owner: Owner | undefined
  wasCleared(): boolean
}

/** How many of each thing the test is waiting for. */
export interface Awaited {
  /** Work on a hardware GPU. It is no quicker on an idle machine, though the threads that poll for it do wait. */
  hardware: number
  /** Work on a software GPU driver. */
  software: number
  /** A page's commands to Vitest's process. */
  command: number
}

/** While tests overlap: the one whose code is running, if that is known. */
type Earner = { owner: Owner | undefined }

const MOST_KEPT = 100_000
/** In ms. Counts arrive in the order of their ends, give or take this much. */
const DISORDER = 2000
/** In ms of CPU time. A turn of the event loop that only polls takes less. */
const LONGEST_POLL = 0.02

const isOwn = (thread: string): boolean => thread === OWN_THREAD || thread === POLL

function keep<T>(list: T[], item: T): void {
  list.push(item)
  if (list.length > MOST_KEPT) list.splice(0, MOST_KEPT / 2)
}

function endingAfter<T extends Period>(list: T[], time: number): T[] {
  return list.slice(list.findLastIndex(({ to }) => to < time - DISORDER) + 1).filter(({ to }) => to > time)
}

export class CpuWaitAccount {
  readonly #reader: CpuReader
  readonly #cores: number
  readonly #threads: (Usage & { earner?: Earner })[] = []
  readonly #machine: MachineUsage[] = []
  readonly #sleeps: Sleep[] = []
  /** Compile time, waits for hardware, and spinning. */
  readonly #inexcusable = new Curve()
  /** The run time in which the thread did nothing but read the clock. */
  readonly #spinning = new Curve()
  /** The time in which the test has asked something of a software driver, or a page of Vitest's process. */
  readonly #asking = new Curve()
  /** The time beside a compile that it did not earn. The thread had work to do in all of it. */
  readonly #occupied = new Curve()
  readonly #starters = new WeakSet<Owner>()
  #earner: Earner | undefined
  #bookedUntil = 0
  #compile = 0
  #unbookedSpin = 0

  constructor(reader: CpuReader, cores: number) {
    this.#reader = reader
    this.#cores = cores
  }

  get seesWaits(): boolean {
    return this.#reader.seesWaits
  }

  get seesTeam(): boolean {
    return this.#reader.seesWaits && this.#reader.seesTeam
  }

  /** The ledger calls it at each reading, with its compile time so far and what went on since the last. */
  book(time: number, compile: number, awaited: Awaited, wasCompiling: boolean): void {
    const from = this.#bookedUntil
    const passed = time - from
    const offTheClock = awaited.hardware ? passed : compile - this.#compile
    const spun = Math.min(this.#unbookedSpin, passed - offTheClock)
    this.#unbookedSpin = 0
    this.#spinning.add(from, time, spun)
    this.#inexcusable.add(from, time, offTheClock + spun)
    if (wasCompiling) this.#occupied.add(from, time, passed - offTheClock - spun)
    if (awaited.software || awaited.command) this.#asking.add(from, time, passed)
    this.#bookedUntil = time
    this.#compile = compile
    this.#read(time)
  }

  /** Brings the counts up to date for a verdict on `period`, which has just ended. */
  settle(period: Period): void {
    this.#read(period.to, period)
  }

  noteSpin(ms: number): void {
    this.#unbookedSpin += ms
  }

  noteSleep(sleep: Sleep): void {
    keep(this.#sleeps, sleep)
  }

  /** While tests overlap, other threads' waits excuse only those that have started a Worker or a process. */
  noteStarter(owner: Owner | undefined): void {
    for (let each = owner; each; each = each.parent) this.#starters.add(each)
  }

  /** Call it just after a reading of the ledger. Undefined: tests do not overlap. */
  setEarner(earner: Earner | undefined): void {
    this.#earner = earner
  }

  waitIn(period: Period, owner: Owner, late: LateTime): number {
    const counted = endingAfter(this.#threads, period.from)
    if (!counted.length) return 0
    const credited = curveOf(late.intervals)
    const occupied = curveOf(late.occupied)
    const threads = counted.map((usage) =>
      this.#isForOther(usage, owner)
        ? { ...usage, wait: 0, besideCompile: 0 }
        : apartFromLateCompiles(usage, { offTheClock: credited.growth(usage), occupied: occupied.growth(usage) }),
    )
    const excusable = (part: Period): number =>
      Math.max(0, part.to - part.from - this.#inexcusable.growth(part) - credited.growth(part))
    const machine = endingAfter(this.#machine, period.from)
    const evidence = { threads, machine, cores: this.#cores, excusable }
    const spared = sparedIn(period, evidence)
    if (!spared) return 0
    const fired = this.#sleepsDuring(period, owner).filter(({ to }) => to <= period.to + ABOUT_TO_FIRE)
    return Math.min(spared, excusable(period) - sleptIn(period, fired, evidence))
  }

  /** The CPU time, in run time, of the test's own thread and of the rest of its team. Undefined if it is not known. */
  workIn(period: Period): { own: number; others: number } | undefined {
    if (!this.#threads.some(({ thread }) => thread === OWN_THREAD)) return undefined
    const work = { own: this.#spinning.growth(period), others: 0 }
    for (const usage of endingAfter(this.#threads, period.from)) {
      const inRunTime = Math.max(0, usage.cpu - this.#inexcusable.growth(usage))
      work[isOwn(usage.thread) ? 'own' : 'others'] += inRunTime * shareWithin(usage, period)
    }
    return work
  }

  /** The timers that `owner` has set in `period`, and not cleared. */
  sleepsIn(period: Period, owner: Owner): Sleep[] {
    const recent = this.#sleeps.slice(this.#sleeps.findLastIndex(({ from }) => from < period.from) + 1)
    return recent.filter((sleep) => sleep.from <= period.to && !sleep.wasCleared() && mayBelongTo(sleep.owner, owner))
  }

  /** When the next timer of at least `shortest` ms is due, of those that `waitIn` has not counted. Else Infinity. */
  nextSleepEnd(period: Period, owner: Owner, shortest: number): number {
    return this.#sleepsDuring(period, owner)
      .filter(({ from, to }) => to > period.to + ABOUT_TO_FIRE && to - from >= shortest)
      .reduce((first, { to }) => Math.min(first, to), Infinity)
  }

  hadNoIdleCore(period: Period): boolean {
    const machine = endingAfter(this.#machine, period.from)
    const covered = totalWithin(machine, period, ({ from, to }) => to - from)
    return totalWithin(machine, period, ({ idle }) => idle) < NO_IDLE_CORE * covered
  }

  /** A test often sets a timer first, and then starts to poll for what it does. */
  #sleepsDuring(period: Period, owner: Owner): Sleep[] {
    const sinceStart = { from: Math.min(owner.start, period.from), to: period.to }
    return this.sleepsIn(sinceStart, owner).filter(({ to }) => to > period.from)
  }

  #isForOther({ thread, earner }: Usage & { earner?: Earner }, owner: Owner): boolean {
    if (!earner) return false
    return isOwn(thread) ? !encloses(owner, earner.owner) : !this.#starters.has(owner)
  }

  /** Dawn polls in every turn of the loop while a test waits for it. JS that runs meanwhile makes for few turns. */
  #splitOffPolling(usage: Usage): Usage[] {
    const { cpu, wait, loops, from, to } = usage
    const share = loops && cpu && Math.min(this.#asking.growth(usage) / (to - from), (loops * LONGEST_POLL) / cpu)
    if (!share) return [usage]
    return [
      { ...usage, cpu: (1 - share) * cpu, wait: (1 - share) * wait },
      { ...usage, thread: POLL, cpu: share * cpu, wait: share * wait, besideCompile: 0 },
    ]
  }

  #read(time: number, verdictOn?: Period): void {
    const counts = this.#reader.read(time, verdictOn)
    if (!counts) return
    for (const usage of counts.machine) keep(this.#machine, usage)
    for (const usage of counts.threads) {
      const asked = (): number => this.#asking.growth(usage) / (usage.to - usage.from)
      const share = usage.shared ? asked() : 1
      if (!share) continue
      // A helper's work stays the team's, or it would make an idle machine look busy.
      const waitShare = usage.helpsVitest ? asked() : share
      const overlap = { offTheClock: this.#inexcusable.growth(usage), occupied: this.#occupied.growth(usage) }
      const left = onTheClock({ ...usage, cpu: share * usage.cpu, wait: waitShare * usage.wait }, overlap)
      for (const part of this.#splitOffPolling(left)) {
        keep(this.#threads, { ...part, earner: this.#earner })
      }
    }
  }
}

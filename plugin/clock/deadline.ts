import { asOwnWait } from '../platform/own-waits.js'
import { type TimerHandle, timers, type Timers } from '../platform/realm.js'
import type { WaitedSplit } from '../protocol.js'
import { Math } from '../text/builtins.js'
import { judgedTime } from './cpu-wait/judged.js'
import { ABOUT_TO_FIRE } from './cpu-wait/slept.js'
import { rulesOf } from './kinds.js'
import type { Ledger, ReadSplit } from './ledger.js'
import type { Owner } from './owner.js'
import type { LiveSpan } from './span.js'

/** `timeout` of run time, or `compileTimeout`. */
export type LimitReached = 'run' | 'compile'

export interface DeadlineOptions {
  timeout: number
  compileTimeout: number
  onExpire: () => void
  /** The wait of this owner for a CPU does not count. */
  excused?: Owner
}

export interface DeadlineResult extends WaitedSplit {
  start: number
  overrun: LimitReached | undefined
}

/** While the clock is paused with almost no run time left, this keeps the timer from spinning. */
const PAUSED_POLL = 5
/** On a busy machine each look takes time of its own, most of all in a page. */
const BUSY_POLL = 40
/** As a share of the time that is left. */
const MOST_UNSETTLED = 0.05
const EARLY_TIMER = 2
const LONGEST_TIMER = 2 ** 31 - 1
/** A span stops earning at exactly `compileTimeout`, so rounding must not leave it just short. */
const ROUNDING = 1e-6

/** A sleep takes back the excuse for the work beside it as it ends. Just after that, a wait for it would succeed. */
export function decisiveSleepEnd(
  { start, wall, cpuWait }: WaitedSplit & { start: number },
  left: number,
  excused: Owner | undefined,
  { cpu }: Ledger<LiveSpan>,
): number {
  if (!cpuWait || !cpu || !excused) return Infinity
  return cpu.nextSleepEnd({ from: start, to: start + wall }, excused, left)
}

/** A timer that counts run time only, and gives up after `compileTimeout` of compile time. */
export class Deadline {
  readonly timeout: number
  readonly compileTimeout: number
  readonly #onExpire: () => void
  readonly #excused: Owner | undefined
  readonly #ledger: Ledger<LiveSpan>
  readonly #timers: Timers
  readonly #start: number
  readonly #read: ReadSplit
  readonly #kindsBefore: ReadonlyMap<string, number>
  #runTimer: TimerHandle | undefined
  #compileTimer: TimerHandle | undefined
  #keepsAlive = true
  #settledWall = 0
  #result: DeadlineResult | undefined

  constructor(options: DeadlineOptions, ledger: Ledger<LiveSpan>, clock = timers) {
    const { timeout, compileTimeout, onExpire, excused } = options
    this.timeout = timeout
    this.compileTimeout = compileTimeout
    this.#onExpire = onExpire
    this.#excused = excused
    this.#ledger = ledger
    this.#timers = clock
    this.#start = ledger.now()
    this.#read = ledger.stretch(undefined, excused)
    this.#kindsBefore = ledger.kindTotals
    this.#watchRunTime(timeout, 0)
    if (compileTimeout < timeout) this.#watchCompileTime(compileTimeout)
  }

  /** Set once it has expired or been stopped. */
  get result(): DeadlineResult | undefined {
    return this.#result
  }

  /** Vitest derives the timeouts of actions and polls from it, so what is left of the timeout must be about right. */
  read(): DeadlineResult {
    if (this.#result) return this.#result
    const isStale = (known: WaitedSplit): boolean =>
      known.wall - this.#settledWall >= MOST_UNSETTLED * (this.timeout - judgedTime(known, true))
    return this.#measure(isStale).reading
  }

  /** The result tells of a limit that was passed while the thread was blocked, so that no timer could fire. */
  stop(): DeadlineResult {
    this.#timers.clearTimeout(this.#runTimer)
    if (this.#compileTimer) this.#timers.clearTimeout(this.#compileTimer)
    return (this.#result ??= this.#measure(({ run }) => run >= this.timeout).reading)
  }

  /** Like a Node timer's: the deadline no longer keeps the process alive. */
  unref(): this {
    this.#keepsAlive = false
    this.#runTimer?.unref?.()
    this.#compileTimer?.unref?.()
    return this
  }

  /** Late evidence is asked for if `needsSettling` says so, or if the compile time has reached its limit. */
  #measure(needsSettling?: (known: WaitedSplit) => boolean): { reading: DeadlineResult; compileLeft: number } {
    const first = this.#read()
    const isClose = needsSettling?.(first) || this.#judgedCompile(first) >= this.compileTimeout
    const split = isClose ? this.#read('settled') : first
    if (isClose) this.#settledWall = split.wall
    const compileLeft = this.compileTimeout - this.#judgedCompile(split) - this.#overdue(this.#start + split.wall)
    const overrun = compileLeft <= ROUNDING ? 'compile' : judgedTime(split, true) >= this.timeout ? 'run' : undefined
    return { reading: { ...split, start: this.#start, overrun }, compileLeft }
  }

  /** A GPU's driver compiles on the CPU, so load stretches that as much as the run time. A stuck compile has no excuse. */
  #judgedCompile({ compile, run, cpuWait }: WaitedSplit): number {
    if (!cpuWait || this.#ledger.stale.size) return compile
    let inDrivers = 0
    for (const [kind, total] of this.#ledger.kindTotals) {
      if (rulesOf(kind).onGpu) inDrivers += total - (this.#kindsBefore.get(kind) ?? 0)
    }
    return compile - (Math.min(inDrivers, compile) * cpuWait) / run
  }

  /** A stuck background span earns a little less than its age, so the wait after it goes stale counts too. */
  #overdue(time: number): number {
    let overdue = 0
    for (const { start, expiresAt } of this.#ledger.stale) {
      if (start >= this.#start) overdue = Math.max(overdue, time - expiresAt!)
    }
    return overdue
  }

  #setTimer(callback: () => void, ms: number): TimerHandle {
    const timer = this.#timers.setTimeout(callback, Math.min(ms, LONGEST_TIMER))
    if (!this.#keepsAlive) timer.unref?.()
    return timer
  }

  /** Neither clock outruns the wall, so a timer for what is left of one is never late. */
  #watchRunTime(ms: number, pausedSoFar?: number): void {
    this.#runTimer = this.#setTimer(() => this.#checkRunTime(ms <= LONGEST_TIMER ? pausedSoFar : undefined), ms)
  }

  /** `pausedSoFar` is given if the timer was set for all of the time that was left. */
  #checkRunTime(pausedSoFar?: number): void {
    // Settling blocks a page, so it waits until the CPU wait that is known already does not keep the limit.
    const look = () => this.#measure((known) => judgedTime(known, true) >= this.timeout - EARLY_TIMER)
    const { reading, compileLeft } = asOwnWait(look, this.#ledger.now)
    // A timer may fire early by the clock. If nothing has paused, it still has the last word, as Vitest's has.
    const paused = reading.compile + (reading.cpuWait ?? 0)
    if (paused === pausedSoFar) reading.overrun ??= 'run'
    if (reading.overrun) return this.#expire(reading)
    const left = this.timeout - judgedTime(reading, true)
    const untilSleepEnds = decisiveSleepEnd(reading, left, this.#excused, this.#ledger) - this.#ledger.now()
    if (untilSleepEnds <= ABOUT_TO_FIRE) return this.#checkRunTime()
    const untilSpent = this.#sleepFor(reading.cpuWait ? Math.max(left, BUSY_POLL) : left)
    const untilLastChance = untilSleepEnds - ABOUT_TO_FIRE / 2
    if (untilLastChance < untilSpent) this.#watchRunTime(untilLastChance)
    else this.#watchRunTime(untilSpent, paused)
    if (!this.#compileTimer && compileLeft < Infinity) this.#watchCompileTime(compileLeft)
  }

  #watchCompileTime(ms: number): void {
    this.#compileTimer = this.#setTimer(() => {
      const { reading, compileLeft } = this.#measure()
      if (reading.overrun === 'compile') this.#expire(reading)
      else this.#watchCompileTime(reading.cpuWait ? Math.max(compileLeft, BUSY_POLL) : compileLeft)
    }, this.#sleepFor(ms))
  }

  #sleepFor(left: number): number {
    return Math.max(Math.ceil(left), this.#ledger.live.size ? PAUSED_POLL : 0)
  }

  #expire(result: DeadlineResult): void {
    this.#result = result
    this.stop()
    this.#onExpire()
  }
}

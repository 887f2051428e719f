import type { WaitedSplit } from '../protocol.js'
import { LONGEST_TIMER, type TimerHandle, timers, type Timers } from '../util/realm.js'
import type { Clock } from './clock.js'
import { rulesOf } from './kinds.js'
import type { Need, Stretch } from './ledger.js'
import { asOwnWait } from './meters/meter.js'

/** `timeout` of run time, or `compileTimeout`. */
export type LimitReached = 'run' | 'compile'

export interface Limits {
  timeout: number
  compileTimeout: number
  excuseCpuWait: boolean
}

export interface DeadlineOptions extends Limits {
  /** It has just started. */
  stretch: Stretch
  onExpire: () => void
}

export interface DeadlineResult extends WaitedSplit {
  start: number
  overrun: LimitReached | undefined
  /** The ms of the timeout that are left. */
  left: number
}

/** While the clock is paused with almost no run time left, this keeps the timer from spinning. */
const PAUSED_POLL = 5
/** On a busy machine each look takes time of its own, most of all in a page. */
const BUSY_POLL = 40
/** How old the late evidence of a reading may be, as a share of the time that is left. */
const MOST_UNSETTLED = 0.05
/** In ms. A timer may fire this early by the clock. */
const EARLY_TIMER = 2
/** A span stops earning at exactly `compileTimeout`, so rounding must not leave it just short. */
const ROUNDING = 1e-6

function timeLeft({ run, cpuWait = 0 }: WaitedSplit, { timeout, excuseCpuWait }: Limits): number {
  return timeout - run + (excuseCpuWait ? cpuWait : 0)
}

/** For a wait whose timer is someone else's, as a browser action's is. */
export function judgeNow({ start, settle }: Stretch, limits: Limits): DeadlineResult {
  const split = settle()
  const left = timeLeft(split, limits)
  return {
    ...split,
    start,
    left,
    overrun: split.compile >= limits.compileTimeout ? 'compile' : left <= 0 ? 'run' : undefined,
  }
}

/** A timer that counts run time only, and gives up after `compileTimeout` of compile time. */
export class Deadline {
  readonly timeout: number
  readonly compileTimeout: number
  readonly #options: DeadlineOptions
  readonly #clock: Clock
  readonly #timers: Timers
  readonly #kindsBefore: ReadonlyMap<string, number>
  #runTimer: TimerHandle | undefined
  #compileTimer: TimerHandle | undefined
  #keepsAlive = true
  #settledWall = 0
  #result: DeadlineResult | undefined

  constructor(options: DeadlineOptions, clock: Clock, setters = timers) {
    const { timeout, compileTimeout } = options
    this.timeout = timeout
    this.compileTimeout = compileTimeout
    this.#options = options
    this.#clock = clock
    this.#timers = setters
    this.#kindsBefore = clock.kindTotals
    this.#watchRunTime(timeout, 0)
    if (compileTimeout < timeout) this.#watchCompileTime(compileTimeout)
  }

  /** Set once it has expired or been stopped. */
  get result(): DeadlineResult | undefined {
    return this.#result
  }

  /** Vitest derives the timeouts of actions and polls from it, so what is left of the timeout must be about right. */
  read(): DeadlineResult {
    return (
      this.#result ?? this.#measure((left, wall) => wall - this.#settledWall >= MOST_UNSETTLED * left, 'report').reading
    )
  }

  /** The ms that are left, by what is known without asking anyone. */
  peek(): number {
    return timeLeft(this.#options.stretch.read(), this.#options)
  }

  /** The result tells of a limit that was passed while the thread was blocked, so that no timer could fire. */
  stop(): DeadlineResult {
    this.#timers.clearTimeout(this.#runTimer)
    if (this.#compileTimer) this.#timers.clearTimeout(this.#compileTimer)
    return (this.#result ??= this.#measure((left) => left <= 0).reading)
  }

  /** Like a Node timer's: the deadline no longer keeps the process alive. */
  unref(): this {
    this.#keepsAlive = false
    this.#runTimer?.unref?.()
    this.#compileTimer?.unref?.()
    return this
  }

  /** Late evidence is asked for if `needsSettling` says so, or if the compile time has reached its limit. */
  #measure(
    needsSettling?: (left: number, wall: number) => boolean,
    need?: Need,
  ): { reading: DeadlineResult; compileLeft: number } {
    const { start, read, settle } = this.#options.stretch
    const first = read()
    const isClose =
      needsSettling?.(timeLeft(first, this.#options), first.wall) || this.#judgedCompile(first) >= this.compileTimeout
    const split = isClose ? settle(first.run >= this.timeout ? 'verdict' : need) : first
    if (isClose) this.#settledWall = split.wall
    const left = timeLeft(split, this.#options)
    const compileLeft = this.compileTimeout - this.#judgedCompile(split) - this.#overdue(start + split.wall)
    const overrun = compileLeft <= ROUNDING ? 'compile' : left <= 0 ? 'run' : undefined
    return { reading: { ...split, start, left, overrun }, compileLeft }
  }

  /** A GPU's driver compiles on the CPU, so load stretches that as much as the run time. A stuck compile has no excuse. */
  #judgedCompile({ compile, run, cpuWait }: WaitedSplit): number {
    if (!cpuWait || !this.#options.excuseCpuWait || this.#clock.stale.size) return compile
    let inDrivers = 0
    for (const [kind, total] of this.#clock.kindTotals) {
      if (rulesOf(kind).onGpu) inDrivers += total - (this.#kindsBefore.get(kind) ?? 0)
    }
    return compile - (Math.min(inDrivers, compile) * cpuWait) / run
  }

  /** A stuck background span earns a little less than its age, so the wait after it goes stale counts too. */
  #overdue(time: number): number {
    let overdue = 0
    for (const { start, expiresAt } of this.#clock.stale) {
      if (start >= this.#options.stretch.start) overdue = Math.max(overdue, time - expiresAt!)
    }
    return overdue
  }

  #setTimer(callback: () => void, ms: number): TimerHandle {
    const timer = this.#timers.setTimeout(callback, Math.min(ms, LONGEST_TIMER))
    if (!this.#keepsAlive) timer.unref?.()
    return timer
  }

  /** Neither clock outruns the wall, so a timer for what is left of one is never late. */
  #watchRunTime(ms: number, pausedBefore?: number): void {
    const { pauses } = this.#clock
    const count = pauses.isOn ? NaN : pauses.count
    const isExact = (): boolean => ms <= LONGEST_TIMER && count === pauses.count
    this.#runTimer = this.#setTimer(() => this.#checkRunTime(isExact() ? pausedBefore : undefined), ms)
  }

  /** `pausedBefore` is the time that was off the clock when the timer was set for all that was left. */
  #checkRunTime(pausedBefore?: number): void {
    const { reading, compileLeft } = asOwnWait(() => this.#measure((left) => left <= EARLY_TIMER), this.#clock.now)
    const { compile, cpuWait = 0, left, overrun } = reading
    const paused = compile + (this.#options.excuseCpuWait ? cpuWait : 0)
    // If nothing has paused since, the timer has the last word, as Vitest's own has.
    const isDue = paused === pausedBefore
    if (overrun || isDue) return this.#expire({ ...reading, overrun: overrun ?? 'run' })
    this.#watchRunTime(this.#sleepFor(cpuWait ? Math.max(left, BUSY_POLL) : left), paused)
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
    return Math.max(Math.ceil(left), this.#clock.live.size || this.#clock.pauses.isOn ? PAUSED_POLL : 0)
  }

  #expire(result: DeadlineResult): void {
    this.#result = result
    this.stop()
    this.#options.onExpire()
  }
}

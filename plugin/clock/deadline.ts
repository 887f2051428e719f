import type { WaitedSplit } from '../protocol.js'
import { periodOf, split } from '../timeline/split.js'
import { msIn } from '../timeline/track.js'
import { sumOf } from '../util/numbers.js'
import { LONGEST_TIMER, type TimerHandle, timers, type Timers } from '../util/realm.js'
import type { Clock } from './clock.js'
import { rulesOf } from './kinds.js'
import type { Need, Stretch } from './ledger.js'
import { asOwnWait } from './meters/meter.js'

/** Which limit was reached: `'run'` for `timeout`, and `'compile'` for `compileTimeout`. */
export type LimitReached = 'run' | 'compile'

export interface Limits {
  timeout: number
  compileTimeout: number
  excuseCpuWait: boolean
}

export interface DeadlineOptions extends Limits {
  /** A stretch that has just started. */
  stretch: Stretch
  onExpire: () => void
}

export interface DeadlineResult extends WaitedSplit {
  start: number
  overrun: LimitReached | undefined
  /** The ms of the timeout that are left. */
  left: number
}

interface Reading extends DeadlineResult {
  /** The ms of `compileTimeout` that are left. */
  compileLeft: number
}

/** The shortest sleep, in ms, while a span is open or the clock is paused. With almost no run time left, the timer would spin. */
const PAUSED_POLL = 5
/** The shortest sleep, in ms, on a busy machine. Each check takes time of its own there, most of all in a page. */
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

/** Judges a stretch once, for a wait whose timer is someone else's, as a browser action's is Playwright's. */
export function judgeNow({ start, settle }: Stretch, limits: Limits): DeadlineResult {
  const spent = settle()
  const left = timeLeft(spent, limits)
  const overrun = spent.compile >= limits.compileTimeout ? 'compile' : left <= 0 ? 'run' : undefined
  return { ...spent, start, left, overrun }
}

/**
 * A timer that counts run time less any excused wait for a CPU, and gives up after `compileTimeout` of compile time.
 * Neither sort of time passes faster than the wall's, so it sleeps for what is left, checks, and sleeps again if some of
 * that time was credited.
 */
export class Deadline {
  readonly timeout: number
  readonly compileTimeout: number
  /** Set once the deadline has expired or been stopped. */
  result: DeadlineResult | undefined

  readonly #options: DeadlineOptions
  readonly #clock: Clock
  readonly #timers: Timers
  /** As of the last check: the ms of the timeout that were left, and the ms of CPU wait that had been excused. */
  #lastCheck: { left: number; cpuWait: number }
  /** The wall time of the stretch when late evidence was last fetched. */
  #settledAt = 0
  /** The timers of the next check of each limit. */
  readonly #nextCheck: Partial<Record<LimitReached, TimerHandle>> = {}
  #keepsAlive = true

  constructor(options: DeadlineOptions, clock: Clock, setters = timers) {
    this.timeout = options.timeout
    this.compileTimeout = options.compileTimeout
    this.#options = options
    this.#clock = clock
    this.#timers = setters
    this.#lastCheck = { left: this.timeout, cpuWait: 0 }
    this.#checkIn('run', this.timeout)
    if (this.compileTimeout < this.timeout) this.#checkIn('compile', this.compileTimeout)
  }

  /**
   * The state of the deadline so far. Vitest derives the timeouts of actions and polls from `left`, so late evidence is
   * fetched once enough time has passed for it to matter.
   */
  read(): DeadlineResult {
    return this.result ?? this.#measure(({ left, wall }) => wall - this.#settledAt >= MOST_UNSETTLED * left, 'report')
  }

  /** The ms that are left, without late evidence. Unless `withFreshCpuWait`, the last check's CPU wait is reused. */
  peek(withFreshCpuWait: boolean): number {
    const { stretch } = this.#options
    if (withFreshCpuWait) this.#lastCheck.cpuWait = stretch.read().cpuWait ?? 0
    const spent = split(this.#clock.timeline, { from: stretch.start, to: this.#clock.advance() })
    return timeLeft({ ...spent, cpuWait: this.#lastCheck.cpuWait }, this.#options)
  }

  /**
   * Stops the timers. The result has an `overrun` if a limit was passed while a blocked thread kept them from firing.
   */
  stop(): DeadlineResult {
    for (const timer of Object.values(this.#nextCheck)) this.#timers.clearTimeout(timer)
    return (this.result ??= this.#measure(({ left }) => left <= 0))
  }

  /** Like `unref` of a Node timer: the deadline no longer keeps the process alive. */
  unref(): this {
    this.#keepsAlive = false
    for (const timer of Object.values(this.#nextCheck)) timer.unref?.()
    return this
  }

  #checkIn(limit: LimitReached, ms: number): void {
    const check = limit === 'run' ? () => this.#checkRunTime(ms) : () => this.#checkCompileTime()
    const timer = (this.#nextCheck[limit] = this.#timers.setTimeout(check, Math.min(ms, LONGEST_TIMER)))
    if (!this.#keepsAlive) timer.unref?.()
  }

  #checkRunTime(slept: number): void {
    const reading = asOwnWait(() => this.#measure(({ left }) => left <= EARLY_TIMER), this.#clock.now)
    const { wall, left, cpuWait = 0 } = reading
    // If no time at all has been credited, a timer that fires a little early still ends the test, as Vitest's own timer
    // would.
    const credited = reading.compile + (this.#options.excuseCpuWait ? cpuWait : 0)
    const isPlainTimeout = !credited && slept >= this.#lastCheck.left && wall >= this.timeout - EARLY_TIMER
    if (reading.overrun || isPlainTimeout) return this.#expire({ ...reading, overrun: reading.overrun ?? 'run' })
    this.#lastCheck = { left, cpuWait }
    this.#checkIn('run', this.#sleepFor(left, reading))
    if (!this.#nextCheck.compile && reading.compileLeft < Infinity) this.#checkCompileTime(reading)
  }

  #checkCompileTime(reading = this.#measure(() => false)): void {
    if (reading.overrun === 'compile') this.#expire(reading)
    else this.#checkIn('compile', this.#sleepFor(reading.compileLeft, reading))
  }

  #sleepFor(left: number, { cpuWait }: Reading): number {
    const mayBeStopped = this.#clock.live.size > 0 || this.#clock.isPaused
    return Math.max(Math.ceil(left), cpuWait ? BUSY_POLL : mayBeStopped ? PAUSED_POLL : 0)
  }

  #expire(result: DeadlineResult): void {
    this.result = result
    this.stop()
    this.#options.onExpire()
  }

  /** Late evidence is fetched if `needsEvidence` says so, or if the compile time has reached its limit. */
  #measure(needsEvidence: (reading: Reading) => boolean, need?: Need): Reading {
    const { read, settle } = this.#options.stretch
    const first = this.#judge(read())
    if (!needsEvidence(first) && first.overrun !== 'compile') return first
    const settled = this.#judge(settle(first.run >= this.timeout ? 'verdict' : need))
    this.#settledAt = settled.wall
    return settled
  }

  #judge(spent: WaitedSplit): Reading {
    const left = timeLeft(spent, this.#options)
    const compileLeft = this.compileTimeout - this.#judgedCompile(spent)
    const overrun = compileLeft <= ROUNDING ? 'compile' : left <= 0 ? 'run' : undefined
    return { ...spent, start: this.#options.stretch.start, left, compileLeft, overrun }
  }

  #judgedCompile({ wall, compile, run, cpuWait }: WaitedSplit): number {
    const { stale, timeline } = this.#clock
    const { start } = this.#options.stretch
    if (stale.size) {
      // A stuck background span earns a little less than its age, so the wait after it has gone stale counts too.
      const overdue = Array.from(stale, (entry) => (entry.start >= start ? start + wall - entry.expiresAt! : 0))
      return compile + overdue.reduce((most, ms) => Math.max(most, ms), 0)
    }
    if (!cpuWait || !this.#options.excuseCpuWait) return compile
    // A GPU's driver compiles on the CPU, so a busy machine stretches its compiles as much as it stretches the run
    // time. That share is not held against `compileTimeout`.
    const period = periodOf(timeline, start, wall)
    const onGpu = Object.keys(timeline.byKind).filter((kind) => rulesOf(kind).onGpu)
    const inDrivers = sumOf(onGpu, (kind) => msIn(timeline.byKind[kind], period))
    return compile - (Math.min(inDrivers, compile) * cpuWait) / run
  }
}

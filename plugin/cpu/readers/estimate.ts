// Where no wait is counted, it is estimated: the time in which a thread had work to do, less its CPU time, while the
// machine had no idle core. All of this is pure, and the readers feed it running totals.
import type { MachineUsage, Period, Usage } from '../../protocol.js'

/**
 * In ms. Windows adds to a thread's CPU time at each tick of its clock, so a short run may show none, or a whole one.
 */
const COARSEST_TICK = 15.625
/** A thread that got less than one part in this many of a core is taken to have slept in some native call. */
const SMALLEST_SHARE = 20
/** In ms. A thread that has shown no CPU time for this much work is taken to have slept in a native call too. */
const LONGEST_WITHOUT_CPU = 10 * COARSEST_TICK
/** With less idle time than this share of one core, the machine had no idle core. */
export const NO_IDLE_CORE = 0.2

/** Running totals, in ms. */
export interface Totals {
  time: number
  active: number
  cpu: number
}

export function hadNoIdleCore({ from, to, idle }: MachineUsage): boolean {
  return idle <= NO_IDLE_CORE * (to - from)
}

export class ThreadEstimate {
  readonly start: number
  readonly #thread: string
  #last: Totals
  /** A tick may book more CPU time than has passed, and the next period then shows too little. */
  #cpuAhead = 0

  constructor(thread: string, first: Totals) {
    this.start = first.time
    this.#thread = thread
    this.#last = first
  }

  /** The thread's usage since the last result. Undefined while the thread's work has not shown in its CPU time. */
  next(totals: Totals, machineWasFull: boolean): Usage | undefined {
    const cpu = totals.cpu - this.#last.cpu
    const active = totals.active - this.#last.active
    const hasWorked = cpu > 0 && active <= SMALLEST_SHARE * cpu
    if (!hasWorked && active < LONGEST_WITHOUT_CPU && totals.time - this.#last.time < 4 * LONGEST_WITHOUT_CPU) {
      return undefined
    }
    const period: Period = { from: this.#last.time, to: totals.time }
    this.#last = totals
    const wait = machineWasFull && hasWorked ? active - cpu - this.#cpuAhead : 0
    this.#cpuAhead = Math.min(COARSEST_TICK, Math.max(0, -wait))
    return { ...period, thread: this.#thread, cpu, wait: Math.max(0, wait) }
  }
}

export interface Core {
  times: { user: number; nice: number; sys: number; idle: number }
}

/** Turns the readings of `os.cpus()` into usage. Windows counts interrupts in `sys` as well, so `irq` is left out. */
export class MachineEstimate {
  #last: { time: number; busy: number; idle: number }

  constructor(time: number, cores: Core[]) {
    this.#last = MachineEstimate.#totals(time, cores)
  }

  static #totals(time: number, cores: Core[]): { time: number; busy: number; idle: number } {
    const busy = cores.reduce((sum, { times }) => sum + times.user + times.nice + times.sys, 0)
    return { time, busy, idle: cores.reduce((sum, { times }) => sum + times.idle, 0) }
  }

  next(time: number, cores: Core[]): MachineUsage {
    const before = this.#last
    this.#last = MachineEstimate.#totals(time, cores)
    return { from: before.time, to: time, busy: this.#last.busy - before.busy, idle: this.#last.idle - before.idle }
  }
}

// Puts deadlines that pause in the place of the timers behind Vitest's timeouts. On expiry Vitest's own callback runs,
// so the error and the abort signal are its own.
import { missing } from '../util/patch-table.js'
import { replace } from '../util/patch.js'
import { asOwnTimer, LONGEST_TIMER } from '../util/realm.js'

/** What stands in for a timer. */
export interface Limit {
  /** `left`: the ms of the timeout. */
  read(): { left: number }
  /** May be called again. Tells whether the limit was passed. */
  stop(): { overrun?: unknown }
  unref(): unknown
}

export type StartLimit = (role: 'task' | 'poll', timeout: number, onExpire: () => void) => Limit

export interface SafeTimers {
  setTimeout: (callback: () => void, ms: number, ...args: unknown[]) => unknown
  clearTimeout: (handle: unknown) => void
  setInterval?: SafeTimers['setTimeout']
}

/** What Vitest gets in the place of a timer's id. */
export class PausedTimer {
  readonly limit: Limit
  readonly timeout: number
  /** When its task began, on the clock with which Vitest checks it, if the adapter needs that. */
  startTime: number | undefined

  constructor(limit: Limit, timeout: number) {
    this.limit = limit
    this.timeout = timeout
  }

  unref(): this {
    this.limit.unref()
    return this
  }
}

/** The timeout callbacks of `vi.waitFor` and `vi.waitUntil`. */
const WAIT_CALLBACKS = new Set(['handleTimeout', 'onReject'])

/** Vitest keeps real timers in a table, safe from fake ones. A page can hold several, under unregistered symbols. */
function safeTimerTables(): SafeTimers[] {
  return Object.getOwnPropertySymbols(globalThis)
    .filter(({ description }) => description === 'vitest:SAFE_TIMERS')
    .map((symbol) => Reflect.get(globalThis, symbol) as SafeTimers)
}

/** The worker's side of the adapter. Each Vitest version has a subclass, which tells a task's timer from the others. */
export abstract class Timeouts {
  /** The fields that Vitest's `withTimeout` writes on its runner. */
  abstract readonly runnerFields: string[]
  /** Matches the source text of the timeout callback of `expect.poll`. */
  abstract readonly pollCallback: RegExp
  /** The watched runner that last started a task. */
  lastRunner: object | undefined
  /** Vitest checks a task's time once more as it returns. Where the plugin cannot answer that, tasks keep their own timers. */
  answersLastCheck = true
  #start: StartLimit
  readonly #swapped = new WeakSet<object>()

  constructor(start: StartLimit) {
    this.#start = start
  }

  start(timeout: number, onExpire: () => void): Limit {
    return this.#start('task', timeout, onExpire)
  }

  /** For probes: the timers that `fn` sets before it returns go to `start`. */
  divert<T>(start: StartLimit, fn: () => T): T {
    const usual = this.#start
    this.#start = start
    try {
      return fn()
    } finally {
      this.#start = usual
    }
  }

  /** For probes of polls, as an environment need not have `setInterval`. */
  withoutIntervals<T>(fn: () => T): T {
    const undos = safeTimerTables().map((table) => replace(table, 'setInterval', () => undefined))
    try {
      return fn()
    } finally {
      for (const undo of undos) undo()
    }
  }

  takeOverTimers(_pool: string): void {
    const tables = safeTimerTables()
    if (!tables.length) throw missing('safeTimers')
    for (const table of tables) if (!this.#swapped.has(table)) this.#swap(table)
  }

  watchRunner(runner: object): void {
    for (const [key, accessor] of Object.entries(this.accessorsFor(runner))) {
      Object.defineProperty(runner, key, { ...accessor, configurable: true, enumerable: false })
    }
  }

  protected abstract accessorsFor(runner: object): PropertyDescriptorMap

  /** Sets a timer that is no poll's. `real` has the functions that the table had. */
  protected abstract setTimer(real: SafeTimers, callback: () => void, ms: number, args: unknown[]): unknown

  protected stopTimer(timer: PausedTimer): void {
    timer.limit.stop()
  }

  #swap(table: SafeTimers): void {
    this.#swapped.add(table)
    const { setTimeout, clearTimeout, setInterval } = table
    // A page's functions refuse to be called as methods.
    const real: SafeTimers = {
      setTimeout: (...args) => asOwnTimer(() => setTimeout(...args)),
      clearTimeout: (id) => clearTimeout(id),
    }
    table.setTimeout = (callback, ms, ...args) => {
      const isPoll = WAIT_CALLBACKS.has(callback.name) || this.pollCallback.test(String(callback))
      if (!isPoll || !(ms > 0 && ms <= LONGEST_TIMER)) return this.setTimer(real, callback, ms, args)
      return new PausedTimer(this.#start('poll', ms, callback), ms)
    }
    // A poll's interval is no wait of the test's.
    table.setInterval &&= (...args) => asOwnTimer(() => setInterval!(...args))
    table.clearTimeout = (id) => (id instanceof PausedTimer ? this.stopTimer(id) : clearTimeout(id))
  }
}

/** For probes: a limit that never fires by itself. */
export function inertLimit(overrun = false): Limit {
  return { read: () => ({ left: Infinity }), stop: () => ({ overrun }), unref() {} }
}

/** What Vitest's error for a timeout says. */
export interface TimeoutMessage {
  /** "Test", "Hook", or a phase of a hook. */
  subject: string
  timeout: number
  firstLine: string
}

const TIMED_OUT = /^(Test|Hook|The \w+ phase of "\w+" hook) timed out (?:in|after) ([\d.e+-]+)ms.*/

/** Undefined for any other error. */
export function readTimeoutMessage(message: string): TimeoutMessage | undefined {
  const [firstLine, subject, timeout] = TIMED_OUT.exec(message) ?? []
  return firstLine && subject ? { subject, timeout: Number(timeout), firstLine } : undefined
}

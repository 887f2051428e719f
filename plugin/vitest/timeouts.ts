// Vitest has no public way to pause a timeout, so this folder reaches into its private parts. This file puts deadlines
// that pause in the place of the timers behind Vitest's timeouts. On expiry Vitest's own callback runs, so the error
// and the abort signal are its own. `v4/timeouts.ts` and `v5-timeouts.ts` tell a task's timer from the others,
// `around-hooks.ts` and `other-waits.ts` cover the timers that Vitest sets elsewhere, and `self-check.ts` proves at
// start-up that the main ones are taken over. `runner.ts` follows the tasks. `host/` has what runs in Vitest's own
// process, and `browser/` what a page needs.
import { missing } from '../util/patch-table.js'
import { replace } from '../util/patch.js'
import { asOwnTimer, LONGEST_TIMER } from '../util/realm.js'

/** A limit on run time, which takes the place of one of Vitest's timers. */
export interface Limit {
  /** Gives the ms of the timeout that are left. */
  read(): { left: number }
  /** Stops the limit, and tells whether it was passed. It is safe to call this more than once. */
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
  /** When the task began, on the clock with which Vitest checks it. Only the adapter for Vitest 4.1 sets this. */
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

/** The names of the timeout callbacks inside Vitest's `waitFor` and `waitUntil`, by which their timers are known. */
const WAIT_CALLBACKS = new Set(['handleTimeout', 'onReject'])

/**
 * Vitest keeps the real timers in a table on `globalThis`, safe from fake ones. See `getSafeTimers` in @vitest/utils. A
 * page can hold several tables, under unregistered symbols.
 */
function safeTimerTables(): SafeTimers[] {
  return Object.getOwnPropertySymbols(globalThis)
    .filter(({ description }) => description === 'vitest:SAFE_TIMERS')
    .map((symbol) => Reflect.get(globalThis, symbol) as SafeTimers)
}

/** The worker's side of the adapter. Each Vitest version has a subclass, which tells a task's timer from the others. */
export abstract class Timeouts {
  /** The fields that Vitest's `withTimeout` writes on its runner. */
  abstract readonly runnerFields: string[]
  /** Matches the source text of the timeout callback of `expect.poll`. See `createExpectPoll` in Vitest. */
  abstract readonly pollCallback: RegExp
  /** The watched runner that last started a task. */
  lastRunner: object | undefined
  /**
   * Vitest's `withTimeout` checks a task's time once more as the task returns. This is false where the plugin cannot
   * answer that check, and tasks then keep Vitest's own timers.
   */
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

  /** Calls `fn` with a `setInterval` that does nothing. Probes of polls need that, as an environment may have none. */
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

  /** Sets a timer that is not a poll's timeout. `real` has the table's original functions. */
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

/** What Vitest's error for a timeout says. The words come from `withTimeout` and `callAroundHooks` in its runner. */
export interface TimeoutMessage {
  /** "Test", "Hook", or a phase of a hook. */
  subject: string
  timeout: number
  firstLine: string
}

const TIMED_OUT = /^(Test|Hook|The \w+ phase of "\w+" hook) timed out (?:in|after) ([\d.e+-]+)ms.*/

/** Parses the message of a timeout's error. Undefined for any other message. */
export function readTimeoutMessage(message: string): TimeoutMessage | undefined {
  const [firstLine, subject, timeout] = TIMED_OUT.exec(message) ?? []
  return firstLine && subject ? { subject, timeout: Number(timeout), firstLine } : undefined
}

// Puts deadlines that pause in the place of the timers behind Vitest's timeouts. On expiry Vitest's own callback runs,
// so the error and the abort signal are its own.
import { Patches, replace } from '../clock/patch.js'
import { now } from '../clock/realm.js'
import type { Split } from '../protocol.js'
import { getTaps, type Tap } from './clock-taps.js'
import { moved } from './moved.js'

/** What stands in for a timer. */
export interface Limit {
  read(): Split
  /** May be called again. Tells whether the limit was passed. */
  stop(): { overrun?: unknown }
  unref(): unknown
}

export type StartLimit = (role: 'task' | 'poll', timeout: number, onExpire: () => void) => Limit

interface SafeTimers {
  setTimeout: (callback: () => void, ms: number, ...args: unknown[]) => unknown
  clearTimeout: (handle: unknown) => void
}

/** Vitest 5's `TaskDeadline`. */
interface TaskDeadline {
  timer: unknown
  startTime: number
  endTime: number
}

class Handle {
  readonly limit: Limit
  readonly timeout: number
  /** 4.1: when the task began, on the clock that checks it. */
  readonly startTime: number | undefined

  constructor(limit: Limit, timeout: number, startTime?: number) {
    this.limit = limit
    this.timeout = timeout
    this.startTime = startTime
  }

  unref(): this {
    this.limit.unref()
    return this
  }
}

const LONGEST_TIMER = 2 ** 31 - 1
/** The timeout callback of `expect.poll`, in 4.1 and in 5. Bun prints `true` as `!0`. */
export const POLL_CALLBACK = /hasTimedOut = (?:true|!0)|timeoutController\.abort/
/** Those of `vi.waitFor` and `vi.waitUntil`. */
const WAIT_CALLBACKS = new Set(['handleTimeout', 'onReject'])

const isPollTimeout = (callback: () => void): boolean =>
  WAIT_CALLBACKS.has(callback.name) || POLL_CALLBACK.test(String(callback))

/** Vitest keeps real timers in a table, safe from fake ones. A page can hold several, under unregistered symbols. */
function safeTimerTables(): SafeTimers[] {
  return Object.getOwnPropertySymbols(globalThis)
    .filter(({ description }) => description === 'vitest:SAFE_TIMERS')
    .map((symbol) => Reflect.get(globalThis, symbol) as SafeTimers)
}

export class Timeouts {
  /** The watched runner that last started a task. */
  lastRunner: object | undefined
  #start: StartLimit
  readonly #patched = new WeakSet<object>()
  /** 4.1: the task that is about to set its timer, the last one that did, and the clock that checks them. */
  #announced: { startTime: number; timeout?: number } | undefined
  #running: Handle | undefined
  #tap: Tap | undefined
  /** 5: the last ordinary timer, which may turn out to be a task's. */
  #lastTimer: { id: unknown; callback: () => void; ms: number; table: SafeTimers } | undefined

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

  takeOverTimers(): void {
    getTaps()?.restore()
    const tables = safeTimerTables()
    if (!tables.length) throw moved('its table of safe timers was not found')
    for (const table of tables) {
      if (!this.#patched.has(table)) this.#swap(table)
      this.#patched.add(table)
    }
  }

  /** The fields that Vitest's `withTimeout` writes on its runner tell which timer is a task's. */
  watchRunner(runner: object): void {
    let deadline: TaskDeadline | undefined
    const fields: PropertyDescriptorMap = {
      // Browser actions read these two to learn how long they may take.
      _currentTaskStartTime: {
        get: () => this.#running && now() - this.#running.limit.read().run,
        set: (startTime: number | undefined) => {
          this.lastRunner = runner
          this.#running = undefined
          this.#announced = startTime === undefined ? undefined : { startTime }
          if (this.#announced) this.#tap ??= getTaps()?.latest
        },
      },
      _currentTaskTimeout: {
        get: () => this.#running?.timeout,
        set: (timeout: number | undefined) => {
          if (this.#announced) this.#announced.timeout = timeout
        },
      },
      _deadline: {
        get: () => deadline,
        set: (value: TaskDeadline | undefined) => {
          this.lastRunner = runner
          this.#adopt((deadline = value))
        },
      },
    }
    for (const key in fields) {
      Object.defineProperty(runner, key, { ...fields[key], configurable: true, enumerable: false })
    }
  }

  #swap(table: SafeTimers): void {
    const { setTimeout, clearTimeout } = table
    table.setTimeout = (callback, ms, ...args) => {
      const task = this.#announced
      this.#announced = undefined
      if (task?.timeout === ms && ms > 0) {
        return (this.#running = new Handle(this.start(ms, callback), ms, task.startTime))
      }
      if (ms > 0 && ms <= LONGEST_TIMER && isPollTimeout(callback)) {
        return new Handle(this.#start('poll', ms, callback), ms)
      }
      this.#lastTimer = { id: setTimeout(callback, ms, ...args), callback, ms, table }
      return this.#lastTimer.id
    }
    table.clearTimeout = (handle) => {
      if (!(handle instanceof Handle)) return clearTimeout(handle)
      const { overrun } = handle.limit.stop()
      // Vitest 4.1's next statement is `now() - startTime >= timeout`.
      if (this.#tap && handle.startTime !== undefined) {
        this.#tap.next = handle.startTime + (overrun ? handle.timeout + 1 : 0)
      }
    }
  }

  /** Vitest 5 stores a deadline just after that has set its timer. */
  #adopt(deadline: TaskDeadline | undefined): void {
    const timer = this.#lastTimer
    this.#lastTimer = undefined
    if (!deadline || !timer || deadline.timer !== timer.id || !(timer.ms > 0)) return
    timer.table.clearTimeout(timer.id)
    deadline.timer = new Handle(this.start(timer.ms, timer.callback), timer.ms).unref()
    const prototype = Object.getPrototypeOf(deadline) as TaskDeadline
    if (this.#patched.has(prototype)) return
    this.#patched.add(prototype)
    followHandles(prototype)
  }
}

/** Makes Vitest 5's deadlines ask their handles. On the class, as an accessor on each would slow every test. */
function followHandles(prototype: TaskDeadline): void {
  const patches = new Patches()
  patches.method(prototype, 'exceeded', function (original) {
    return this.timer instanceof Handle ? Boolean(this.timer.limit.stop().overrun) : original.call(this)
  })
  // Polls and browser actions learn from these how long they may take.
  for (const name of ['remaining', 'settle']) {
    patches.method(prototype, name, function (original, args) {
      if (this.timer instanceof Handle) {
        this.endTime = this.startTime + this.timer.timeout + this.timer.limit.read().compile
      }
      return original.apply(this, args)
    })
  }
}

/** For probes: a limit that never fires by itself. */
export function inertLimit(overrun = false): Limit {
  return { read: () => ({ wall: 0, compile: 0, run: 0 }), stop: () => ({ overrun }), unref() {} }
}

// Which runtime this is, and its clock and timers as they were before a test could fake them.
import { inheritGuard } from './guard.js'

export interface TimerHandle {
  unref?(): unknown
}

/** The longest delay that `setTimeout` takes, in ms. A timer with a longer delay fires at once. */
export const LONGEST_TIMER = 2 ** 31 - 1

export interface Timers {
  setTimeout: (callback: () => void, ms: number) => TimerHandle
  clearTimeout: (handle: TimerHandle | undefined) => void
}

const { process, navigator } = globalThis as { process?: Partial<NodeJS.Process>; navigator?: Navigator }

/**
 * Loads Node's built-in modules without an import, so that the same code also loads in a page, where `builtin` is
 * undefined. A test can mock the modules that it returns, so use it only while setting up. Hooks call the copies in
 * node-api.ts.
 */
export const builtin: NodeJS.Process['getBuiltinModule'] | undefined = process?.getBuiltinModule?.bind(process)

function findRuntime(): 'Node' | 'Bun' | 'Deno' | 'workerd' | 'page' {
  if (navigator?.userAgent === 'Cloudflare-Workers') return 'workerd'
  if (!builtin) return 'page'
  const { bun, deno } = builtin('process').versions
  return bun ? 'Bun' : deno ? 'Deno' : 'Node'
}

/**
 * Bun, Deno and workerd each have only a part of Node's API, so code that relies on Node's internals checks for
 * `'Node'`.
 */
export const runtime = findRuntime()
export const isChromium = runtime === 'page' && /Chrom(?:e|ium)\//.test(navigator?.userAgent ?? '')

const nodeTimers = builtin?.('timers')
const { setTimeout, clearTimeout } = (nodeTimers ?? globalThis) as unknown as Timers

let settingOwnTimer = false
const ownTimers = new WeakSet<object>()

/**
 * Calls `set`, and marks the timer that it makes as the plugin's or Vitest's, so that it is not taken for a test's
 * sleep.
 */
export function asOwnTimer<T>(set: () => T): T {
  settingOwnTimer = true
  try {
    const timer = set()
    if (typeof timer === 'object' && timer) ownTimers.add(timer)
    return timer
  } finally {
    settingOwnTimer = false
  }
}

/**
 * A page's timer is only a number and cannot be marked, so the hook on `setTimeout` asks this while the timer is being
 * set.
 */
export const isSettingOwnTimer = (): boolean => settingOwnTimer
export const isOwnTimer = (timer: object): boolean => ownTimers.has(timer)

export const timers: Timers = {
  setTimeout: (callback, ms) => asOwnTimer(() => setTimeout(inheritGuard(callback), ms)),
  clearTimeout: (timer) => clearTimeout(timer),
}
export const immediates = nodeTimers && {
  setImmediate: nodeTimers.setImmediate,
  clearImmediate: nodeTimers.clearImmediate,
}

function captureClock(): { now: () => number; timeOrigin: number } {
  const clock = builtin?.('perf_hooks').performance ?? globalThis.performance
  // The prototype's method: neither fake timers nor the preload for Vitest 4.1 replace it.
  const read = (Object.getPrototypeOf(clock) as Partial<Performance> | null)?.now ?? Reflect.get(clock, 'now')
  return { now: read.bind(clock) as () => number, timeOrigin: clock.timeOrigin }
}

export const { now, timeOrigin } = captureClock()
export const dateNow = globalThis.Date.now

function readMonotonicOffset(): number {
  const read = builtin?.('process').hrtime?.bigint?.bind(undefined)
  // The first reading of each clock is slow, and the thread may lose its core between the two.
  return read ? Math.min(...[0, 1, 2].map(() => -Number(read()) / 1e6 + now())) : 0
}

/** The ms by which `now()` is ahead of the system's monotonic clock, which all processes and V8's trace share. */
export const MONOTONIC_OFFSET = readMonotonicOffset()
export const monotonicNow = (): number => now() - MONOTONIC_OFFSET

// oxlint-disable-next-line typescript/unbound-method -- it is called with a promise as `this`
const { then } = Promise.prototype

/** `promise.then`, which no spy hears. */
export function thenOf<T, R>(
  promise: PromiseLike<T>,
  onValue: (value: T) => R | PromiseLike<R>,
  onError?: (error: unknown) => R | PromiseLike<R>,
): Promise<R> {
  return Reflect.apply(then, promise, [onValue, onError]) as Promise<R>
}

const settled = Promise.resolve()

/** `queueMicrotask` that fake timers cannot hold back. */
export function afterThisCode(callback: () => void): void {
  void thenOf(settled, inheritGuard(callback))
}

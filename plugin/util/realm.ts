import type { AsyncLocalStorage } from 'node:async_hooks'
import { PREFIX } from './check.js'

export interface TimerHandle {
  unref?(): unknown
}

/** In ms. A longer timer fires at once. */
export const LONGEST_TIMER = 2 ** 31 - 1

export interface Timers {
  setTimeout: (callback: () => void, ms: number) => TimerHandle
  clearTimeout: (handle: TimerHandle | undefined) => void
}

const { process } = globalThis as { process?: Partial<NodeJS.Process> }

/** Loads Node's built-in modules with no import, so that the same code loads in a page. Undefined outside Node. */
export const builtin: NodeJS.Process['getBuiltinModule'] | undefined = process?.getBuiltinModule?.bind(process)

export const isChromium = !builtin && /Chrom(?:e|ium)\//.test(globalThis.navigator?.userAgent ?? '')

// The timers are captured at load, before a test can fake them.
const nodeTimers = builtin?.('timers')
const { setTimeout, clearTimeout } = (nodeTimers ?? globalThis) as unknown as Timers

let settingOwnTimer = false

/** A timer that `set` makes is the plugin's or Vitest's, and no sleep of a test's. */
export function asOwnTimer<T>(set: () => T): T {
  settingOwnTimer = true
  try {
    return set()
  } finally {
    settingOwnTimer = false
  }
}

export function isSettingOwnTimer(): boolean {
  return settingOwnTimer
}

export const timers: Timers = {
  setTimeout: (callback, ms) => asOwnTimer(() => setTimeout(callback, ms)),
  clearTimeout: (timer) => clearTimeout(timer),
}
export const immediates = nodeTimers && {
  setImmediate: nodeTimers.setImmediate,
  clearImmediate: nodeTimers.clearImmediate,
}

/** Warnings that hold for a whole run. The test worker collects them, as its host prints each once for all files. */
export const notices = { texts: new Set<string>(), collected: false }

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

/** Gives a warning once. */
export function notify(text: string): void {
  if (notices.texts.has(text)) return
  notices.texts.add(text)
  if (!notices.collected) console.warn(`${PREFIX} ${text}`)
}

/** `queueMicrotask` that fake timers cannot hold back. */
export function afterThisCode(callback: () => void): void {
  void Promise.resolve().then(callback)
}

/** For messages. It is "Node", "Bun", "Deno" or "workerd". */
export function runtimeName(): string {
  const versions: Record<string, unknown> = builtin?.('process').versions ?? {}
  if (globalThis.navigator?.userAgent === 'Cloudflare-Workers') return 'workerd'
  return versions.bun ? 'Bun' : versions.deno ? 'Deno' : 'Node'
}

/** Undefined in a page, and where the runtime has only a part of the class, as workerd does. */
export function createAsyncStorage<T>(): AsyncLocalStorage<T> | undefined {
  if (!builtin) return undefined
  try {
    const storage = new (builtin('async_hooks').AsyncLocalStorage<T>)()
    storage.enterWith(undefined as T)
    storage.disable()
    return storage
  } catch {
    return undefined
  }
}

/** The native functions behind a module of Node's. Empty where they cannot be had. */
export function nativesOf(name: string): Record<string, unknown> {
  if (runtimeName() !== 'Node') return {}
  const node = builtin!('process') as NodeJS.Process & { binding(name: string): Record<string, unknown> }
  try {
    // With that flag, asking prints a warning.
    const warns =
      /pending.deprecation/i.test(`${node.execArgv.join()} ${node.env.NODE_OPTIONS}`) ||
      node.env.NODE_PENDING_DEPRECATION
    return warns ? {} : node.binding(name)
  } catch {
    return {}
  }
}

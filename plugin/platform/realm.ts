import type { AsyncLocalStorage } from 'node:async_hooks'
import type { Site } from '../protocol.js'
import { Object, Promise, Reflect } from '../text/builtins.js'
import { PREFIX } from '../text/check.js'
import type { ProcReader } from './cpu-times.js'
import { registry } from './registry.js'

export interface TimerHandle {
  unref?(): unknown
}

export interface Timers {
  setTimeout: (callback: () => void, ms: number) => TimerHandle
  clearTimeout: (handle: TimerHandle | undefined) => void
}

export interface Clock {
  now: () => number
  timeOrigin: number
}

export interface Platform {
  /** Loads Node's built-in modules with no import, so that the same code loads in a page. Undefined outside Node. */
  builtin: NodeJS.Process['getBuiltinModule'] | undefined
  timers: Timers
  immediates: Pick<typeof globalThis, 'setImmediate' | 'clearImmediate'> | undefined
  /** How often the meter has seen Dawn poll, and the plugin's timer that checks on that, which the meter overlooks. */
  nativePolls: { seen: number; checker?: object }
  /** Warnings that hold for a whole run. The test worker collects them, as its host prints each once for all files. */
  notices: { texts: Set<string>; collected: boolean }
  /** The end of the running test file's path. */
  testFile?: string
  /** The test worker sets it on Linux. */
  cpuReader?: ProcReader
  /** A page's test worker sets it, as only Vite's server has the source maps. */
  mapToSource?: (position: Site) => Site
}

/** It is called at load, before a test can fake the timers. */
function capturePlatform(): Platform {
  const { process } = globalThis as { process?: Partial<NodeJS.Process> }
  const load = process?.getBuiltinModule?.bind(process)
  const node = load?.('timers')
  const { setTimeout, clearTimeout } = (node ?? globalThis) as unknown as Timers
  return {
    builtin: load,
    timers: { setTimeout: (callback, ms) => setTimeout(callback, ms), clearTimeout: (timer) => clearTimeout(timer) },
    immediates: node && { setImmediate: node.setImmediate, clearImmediate: node.clearImmediate },
    nativePolls: { seen: 0 },
    notices: { texts: new Set(), collected: false },
  }
}

export const platform = (registry.platform ??= capturePlatform())
export const { builtin, timers, immediates, nativePolls, notices } = platform

function captureFiles() {
  const { closeSync, existsSync, openSync, readdirSync, readSync, realpathSync } = builtin!('fs')
  return { closeSync, existsSync, openSync, readdirSync, readSync, realpathSync }
}

/** Node's `fs` as it was before a test could spy on it. Undefined outside Node. */
export const files = builtin && captureFiles()

function captureClock(): Clock {
  const clock = builtin?.('perf_hooks').performance ?? globalThis.performance
  // The prototype's method: neither fake timers nor the preload for Vitest 4.1 replace it.
  const read = (Object.getPrototypeOf(clock) as Partial<Performance> | null)?.now ?? Reflect.get(clock, 'now')
  return { now: read.bind(clock) as () => number, timeOrigin: clock.timeOrigin }
}

export const { now, timeOrigin } = (registry.clock ??= captureClock())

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

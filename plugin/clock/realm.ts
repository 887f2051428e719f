import type { AsyncLocalStorage } from 'node:async_hooks'

const registry: Record<string, unknown> = ((globalThis as Record<symbol, Record<string, unknown>>)[
  Symbol.for('vitest-compile-clock.v1')
] ??= {})

/** One value for each realm, however many copies of this package are loaded. */
export function shared<T>(name: string, create: () => T): T {
  return (registry[name] ??= create()) as T
}

/** Loads Node's built-in modules with no import, so that the same code loads in a page. Undefined outside Node. */
export const builtin: NodeJS.Process['getBuiltinModule'] | undefined = shared('builtin', () => {
  const { process } = globalThis as { process?: Partial<NodeJS.Process> }
  return process?.getBuiltinModule?.bind(process)
})

// The prototype's method: neither fake timers nor the preload for Vitest 4.1 replace it.
export const { now, timeOrigin } = shared('clock', () => {
  const clock = builtin?.('perf_hooks').performance ?? globalThis.performance
  const read = (Object.getPrototypeOf(clock) as Partial<Performance> | null)?.now ?? Reflect.get(clock, 'now')
  return { now: read.bind(clock) as () => number, timeOrigin: clock.timeOrigin }
})

export interface TimerHandle {
  unref?(): unknown
}

export interface Timers {
  setTimeout: (callback: () => void, ms: number) => TimerHandle
  clearTimeout: (handle: TimerHandle | undefined) => void
}

/** Captured at load, before a test can fake them. */
export const timers = shared('timers', (): Timers => {
  const { setTimeout, clearTimeout } = (builtin?.('timers') ?? globalThis) as unknown as Timers
  return { setTimeout: (callback, ms) => setTimeout(callback, ms), clearTimeout: (handle) => clearTimeout(handle) }
})

export const immediates = shared('immediates', () => {
  const node = builtin?.('timers')
  return node && { setImmediate: node.setImmediate, clearImmediate: node.clearImmediate }
})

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

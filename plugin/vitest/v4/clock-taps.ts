// When a test returns, Vitest 4.1 checks its time once more, on a `performance.now` that it bound before any setup file
// ran. See `withTimeout` in Vitest's packages/runner/src/context.ts. A preload gives each module that binds the clock a
// function of its own, a "tap", so that the plugin can answer the runner's read and no other.

export interface Tap {
  /** What the tap's next reading gives instead of the time. */
  next?: number
}

export interface Taps {
  /** The tap that was read last. */
  latest?: Tap
  /** Gives the realm its own `performance.now` back. Taps that were handed out keep working. */
  restore(): void
}

/** Installs the taps. This function's source text is also run in pages and vm contexts, so it may use no outer name. */
export function tapClock(): void {
  const key = Symbol.for('vitest-compile-clock.taps')
  if (key in globalThis) return
  // In an environment with no `performance`, Vitest binds `Date.now`.
  const clock: { now(): number } = globalThis.performance ?? Date
  const own = Reflect.getOwnPropertyDescriptor(clock, 'now')
  const real = clock.now.bind(clock)
  const taps: Taps = {
    restore() {
      if (Reflect.getOwnPropertyDescriptor(clock, 'now')?.get !== get) return
      if (own) Reflect.defineProperty(clock, 'now', own)
      else Reflect.deleteProperty(clock, 'now')
    },
  }

  function get(): () => number {
    const tap: Tap = {}
    return function now() {
      const time = tap.next ?? real()
      tap.next = undefined
      taps.latest = tap
      return time
    }
  }
  const set = (value: unknown): boolean => Reflect.defineProperty(clock, 'now', { value, writable: true })

  Object.defineProperty(globalThis, key, { value: taps })
  Object.defineProperty(clock, 'now', { configurable: true, get, set })
}

export function getTaps(): Taps | undefined {
  return Reflect.get(globalThis, Symbol.for('vitest-compile-clock.taps')) as Taps | undefined
}

/** The preload sets this environment data, which Workers inherit, so that it can leave a test's own Workers alone. */
export const PRELOADED = 'vitest-compile-clock.preloaded'

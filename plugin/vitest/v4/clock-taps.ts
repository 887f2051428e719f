// When a test returns, Vitest 4.1 checks its time once more, on a `performance.now` that it bound before any setup
// file ran. A preload gives each module that binds the clock a tap of its own, so that this one can be answered.

export interface Tap {
  /** What the tap's next reading gives instead of the time. */
  next?: number
}

export interface Taps {
  /** The one that was read last. */
  latest?: Tap
  /** Gives the realm its own `performance.now` back. Taps that were handed out keep working. */
  restore(): void
}

/** Its source text is also run in pages and vm contexts, so it may use nothing from outside. */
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

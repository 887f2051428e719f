// What tests import. It only forwards to the plugin's worker, so it is cheap to load and needs no Vitest.
import type { Timing } from '../protocol.js'
import { shared, type Span, type TestCalls } from '../toolkit/shared.js'
import { PREFIX } from '../util/check.js'

export interface BudgetOptions {
  /**
   * Calls made first and not judged.
   * @default 0
   */
  warmup?: number | undefined
  /** @default 1 */
  samples?: number | undefined
  /**
   * How the samples become the one time that is judged.
   * @default 'median'
   */
  reduce?: 'mean' | 'median' | 'min' | 'max' | 'sum' | undefined
}

export interface CompileExpectation {
  /** Exactly this many compiles. */
  times?: number | undefined
  atMost?: number | undefined
  /** At most this many ms of compile time. */
  budget?: number | undefined
  /** Look at this kind alone. Without it, every kind but `transform`, `import` and `js`. */
  kind?: string | undefined
}

export interface ExpectWithin {
  /**
   * Gives the running test's whole body a budget of run time, wherever the call stands. The last call wins.
   * @throws TypeError if `ms` is not a number, 0 or more.
   */
  (ms: number): void
  /** Gives `fn` alone a budget of run time. Resolves to its last value, and rejects if it is over. */
  <T>(ms: number, fn: () => T, options?: BudgetOptions): Promise<Awaited<T>>
}

export interface Precompiled<T> {
  value: T
  /** What compiled inside the warm-up. */
  spans: Span[]
}

function api(call: string): TestCalls {
  if (shared.testCalls) return shared.testCalls
  throw new Error(
    `${PREFIX} ${call}() needs the plugin. In vitest.config, import { compileClock } from 'vitest-compile-clock/plugin' ` +
      'and add `plugins: [compileClock()]`. With `projects`, each project needs it; an inline one can take it with `extends: true`. ' +
      "Angular's `ng test` reads that config only with --runner-config.",
  )
}

export const expectWithin = ((...args: unknown[]) => api('expectWithin').expectWithin(args)) as ExpectWithin

/** Warms up: `fn`, and the GPU work that it queues, are one `warmup` span, off the test's clock. */
export function precompile<T>(fn: () => T): Promise<Precompiled<Awaited<T>>> {
  return api('precompile').precompile(fn)
}

/**
 * The running test's timing so far.
 * @throws Error if it cannot tell which test is running.
 */
export function currentTiming(): Timing {
  return api('currentTiming').currentTiming()
}

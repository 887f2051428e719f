import type { Method } from '../util/patch.js'
import type { VitestApi } from '../vitest/types.js'
import type { Attempt } from './attempt.js'
import { judgeCompiles, judgeRecompiles } from './budgets/compiles.js'
import { judgeFunction } from './budgets/function.js'
import type { Outcome } from './budgets/run-time.js'
import type { BudgetOptions } from './public-api.js'
import type { TestApi } from './test-api.js'

type Measure = (attempt: Attempt, fn: () => unknown, ...args: never[]) => Promise<Outcome>

const MATCHERS: Record<string, Measure> = {
  expectWithin: (attempt, fn, ms: number, sampling?: BudgetOptions) => judgeFunction(attempt, ms, fn, sampling),
  toCompile: judgeCompiles,
  toRecompile: judgeRecompiles,
}

/** Adds the matchers. They throw their own errors, as Vitest's would point at the plugin and not at the user's line. */
export function addMatchers({ chai, expect }: VitestApi, currentApi: () => TestApi): void {
  for (const [name, measure] of Object.entries(MATCHERS)) {
    expect.extend({
      async [name](this: { isNot: boolean; assertion?: object }, fn: () => unknown, ...args: unknown[]) {
        const api = currentApi()
        await api.check({
          name: `expect(fn).${this.isNot ? 'not.' : ''}${name}()`,
          findAttempt: () => api.findOwner(name),
          measure: (attempt) => measure(attempt, fn, ...(args as never[])),
          negated: this.isNot,
          message: this.assertion && (chai.util.flag(this.assertion, 'message') as string | undefined),
        })
        return { pass: !this.isNot, message: () => '' }
      },
    })
    // Vitest awaits an async matcher itself. Whether the test awaits it shows only on the promise that Vitest hands to
    // the test, so that one is watched.
    const watch = (original: Method): Method =>
      function (this: object, ...args: unknown[]) {
        return currentApi().failUnlessAwaited(`expect(fn).${name}()`, original.apply(this, args))
      }
    chai.Assertion.overwriteMethod(name, watch)
  }
}

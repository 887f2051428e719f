// What the plugin adds to Vitest's types.
import type { Timing } from '../protocol.js'
import type { BudgetOptions, CompileExpectation, ExpectWithin } from './public-api.js'

// Unlike an unused import, this export stays in the declaration file. Vitest's types must load first, or 4.1's
// `TaskMeta` loses the members below.
export type { TaskMeta } from 'vitest'

declare module 'vitest' {
  // `Matchers` has no type parameters here, as that is the one form that compiles on both 4.1 and 5.
  interface Matchers {
    /** The function's run time, compile time not counted, is at most `ms`. */
    expectWithin(ms: number, options?: BudgetOptions): Promise<void>
    /** The function compiles: at least once, or as `expectation` says. */
    toCompile(expectation?: CompileExpectation): Promise<void>
    /** The function compiles something that this test file has compiled before. */
    toRecompile(options?: Pick<CompileExpectation, 'kind'>): Promise<void>
  }

  interface TaskMeta {
    /** Most ms of run time for the test's body. `false`: none. */
    runBudget?: number | false | undefined
    /** Most ms of compile time for the test's body. `false`: none. */
    compileBudget?: number | false | undefined
    /** Most ms of compile time that the test, or one of its hooks, may pause for. `false` or 0: no limit. */
    compileTimeout?: number | false | undefined
    /**
     * How many ms longer than its timeout the test, or one of its hooks, may block its thread. `false` or 0: for ever.
     */
    blockedTimeout?: number | false | undefined
    /** A recompile fails the test. It overrides the plugin's option. */
    failOnRecompile?: boolean | undefined
    /** Written by the plugin when the task ends. */
    compileClock?: Timing
  }

  interface TestContext {
    /** Works as the imported `expectWithin` does, and always knows its test, also among concurrent tests in a page. */
    expectWithin: ExpectWithin
  }
}

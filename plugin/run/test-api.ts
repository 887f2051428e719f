import { errorAt } from '../explain/messages.js'
import type { Timing } from '../protocol.js'
import { check, MS, PREFIX } from '../util/check.js'
import type { Test } from '../vitest/types.js'
import type { Attempt } from './attempt.js'
import { noteBodyBudget, noteFunctionBudget } from './budgets/body.js'
import { type Check, WatchedPromise } from './budgets/checks.js'
import { judgeFunction, warmUp } from './budgets/function.js'
import type { Outcome } from './budgets/run-time.js'
import type { Owners } from './owners.js'
import type { BudgetOptions, Precompiled } from './public-api.js'

/** How a test asks for a check. */
export interface CheckRequest {
  /** The call as the user wrote it, for messages. */
  name: string
  findAttempt: () => Attempt
  measure: (attempt: Attempt) => Promise<Outcome>
  negated?: boolean
  /** The second argument of `expect`. */
  message?: string
}

/** What the tests of one file call. */
export class TestApi {
  readonly #owners: Owners

  constructor(owners: Owners) {
    this.#owners = owners
  }

  /** `test` is given where the call came through its context. */
  expectWithin(args: unknown[], test?: Test): Promise<unknown> | undefined {
    const [ms, fn, settings] = args as [number, () => unknown, BudgetOptions?]
    const findAttempt = (): Attempt => this.#findTask('expectWithin', test)
    if (args.length > 1) {
      const name = 'expectWithin(ms, fn)'
      const result = this.check({ name, findAttempt, measure: (at) => judgeFunction(at, ms, fn, settings) })
      return this.failUnlessAwaited(name, result, test)
    }
    check('The budget of expectWithin()', ms, MS)
    const attempt = findAttempt()
    if (!attempt.hasBodyToJudge) {
      throw new Error(
        `${PREFIX} expectWithin(ms) budgets a test's body, and none is running or about to. Use await expectWithin(ms, fn) here.`,
      )
    }
    attempt.context.cpu?.waits.watch()
    attempt.budgets.state(ms, new Error())
    return undefined
  }

  async precompile<T>(fn: () => T): Promise<Precompiled<Awaited<T>>> {
    return warmUp(this.findOwner('precompile'), fn)
  }

  currentTiming(): Timing {
    const attempt = this.#findTask('currentTiming')
    if (attempt.context.cpu?.mayBeBusy()) attempt.context.cpu.settle()
    if (attempt.hasBodyToJudge) noteBodyBudget(attempt)
    return attempt.timing('verdict')
  }

  /** Rejects if the check fails. The test fails too if its body ends first. */
  async check({ name, findAttempt, measure, negated = false, message }: CheckRequest): Promise<unknown> {
    const pending: Check = { name, origin: new Error() }
    const attempt = findAttempt()
    const checks = attempt.hasBodyToJudge ? attempt.budgets.checks : undefined
    checks?.start(pending)
    try {
      const outcome = await measure(attempt)
      // The body has ended without awaiting this check, so there is no test left to fail.
      if (checks && attempt.budgets.bodyEnded) return outcome.value
      if (outcome.used && !negated) noteFunctionBudget(attempt, outcome.used)
      const passes = negated ? !outcome.holds : outcome.holds
      if (passes || (outcome.isOfTime && !attempt.enforces(outcome.describe))) return outcome.value

      const [first, ...rest] = outcome.describe()
      const error = errorAt(pending.origin, [message ? `${message}: ${first}` : first!, ...rest])
      if (outcome.fewerCompilesWouldPass) attempt.budgets.noteMatcherBreach(error)
      throw error
    } finally {
      checks?.end(pending)
    }
  }

  /** If `result` rejects and nobody awaits it, the body fails. */
  failUnlessAwaited<T>(name: string, result: T, test?: Test): T {
    const attempt = (test && this.#owners.latestOf(test)) ?? this.#owners.find()
    if (!attempt?.hasBodyToJudge || !(result instanceof Promise)) return result
    const promise = WatchedPromise.around(result)
    attempt.budgets.checks.handOut(name, promise)
    return promise as T
  }

  /** The attempt that the running code belongs to, which may be the shared owner of several tests. */
  findOwner(call: string): Attempt {
    const attempt = this.#owners.find()
    if (attempt) return attempt
    throw new Error(`${PREFIX} ${call}() was called after its test file had ended. Await the work that calls it.`)
  }

  #findTask(call: string, test?: Test): Attempt {
    const attempt = (test && this.#owners.latestOf(test)) ?? this.findOwner(call)
    if (!attempt.shared) return attempt
    const mend =
      call === 'expectWithin'
        ? "Take it from the test's context: test(name, ({ expectWithin }) => …)."
        : 'Take `concurrent` off this test.'
    throw new Error(`${PREFIX} ${call}() cannot tell which test is running, as several are. ${mend}`)
  }
}

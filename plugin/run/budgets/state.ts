import type { SpanSnapshot } from '../../clock/span.js'
import type { Budget, Timing } from '../../protocol.js'
import { roundMs } from '../../util/format.js'
import { Checks } from './checks.js'

/** Gives the ms that the body's budget has used. */
type UsedSoFar = () => number

const rounded = ({ limit, used }: Budget): Budget => ({ limit: roundMs(limit), used: roundMs(used) })

/** What one attempt at a test has stated, used and breached. */
export class BudgetState {
  #stated: { ms: number; origin: Error } | undefined
  #readBody: UsedSoFar | undefined
  #bodyEnded = false
  #checks: Checks | undefined
  #run: Budget | undefined
  #compile: Budget | undefined
  #recompiles: SpanSnapshot[] | undefined
  #matcherBreaches: Error[] | undefined
  #standingBreach: Error | undefined

  /** The budget that the test has stated with `expectWithin(ms)`. */
  get stated(): { ms: number; origin: Error } | undefined {
    return this.#stated
  }

  get bodyEnded(): boolean {
    return this.#bodyEnded
  }

  /** Undefined until the body starts. */
  get readBody(): UsedSoFar | undefined {
    return this.#readBody
  }

  /** A failure for compiling too much, here or in an earlier attempt. A retry finds the cache warm, so it stands. */
  get standingBreach(): Error | undefined {
    return this.#standingBreach
  }

  get checks(): Checks {
    return (this.#checks ??= new Checks())
  }

  /** Rejects if the body has left a check running, or has not awaited one that failed. Undefined if it started none. */
  failOnForgottenChecks(): Promise<void> | undefined {
    return this.#checks?.failIfForgotten()
  }

  state(ms: number, origin: Error): void {
    this.#stated = { ms, origin }
  }

  startBody(read: UsedSoFar): void {
    this.#readBody = read
  }

  endBody(): void {
    this.#bodyEnded = true
    this.#readBody = this.#checks = undefined
  }

  showRunBudget(budget: Budget): void {
    this.#run = budget
  }

  /** Of several functions' budgets, the reports show the one that came closest to its limit. */
  showIfClosest(budget: Budget): void {
    const closest = this.#run
    if (!closest || budget.used * closest.limit > closest.used * budget.limit) this.#run = budget
  }

  showCompileBudget(budget: Budget): void {
    this.#compile = budget
  }

  addTo(timing: Timing): void {
    if (this.#run) timing.budget = rounded(this.#run)
    if (this.#compile) timing.compileBudget = rounded(this.#compile)
  }

  noteRecompile(span: SpanSnapshot): void {
    this.#recompiles ??= []
    this.#recompiles.push(span)
  }

  takeRecompiles(): SpanSnapshot[] | undefined {
    const recompiles = this.#recompiles
    this.#recompiles = undefined
    return recompiles
  }

  /**
   * Notes a matcher's failure. The test may catch the error, so it stands only if it turns out to have failed the test.
   */
  noteMatcherBreach(error: Error): void {
    this.#matcherBreaches ??= []
    this.#matcherBreaches.push(error)
  }

  noteStandingBreach(error: Error | undefined): void {
    this.#standingBreach ??= error
  }

  /**
   * Takes over the breach of an earlier attempt. `errors` are the test's so far. They are Vitest's copies, and a test
   * may have wrapped a matcher's error in one of its own, so only the text can tell that a breach is among them.
   */
  follow(earlier: BudgetState, errors: { message?: string }[]): void {
    const failedTheTest = (breach: Error): boolean => errors.some(({ message }) => message?.includes(breach.message))
    this.#standingBreach = earlier.#standingBreach ?? earlier.#matcherBreaches?.find(failedTheTest)
  }
}

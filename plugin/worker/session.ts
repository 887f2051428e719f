// Everything that the plugin does for one test file: it hears Vitest's task events and the bus, and answers tests.
import { check, MS, PREFIX } from '../clock/check.js'
import type { Undo } from '../clock/patch.js'
import type { LiveSpan } from '../clock/span.js'
import type { TaskEvents } from '../internals/runner.js'
import type { File, Suite, Test, TestContext } from '../internals/vitest.js'
import type { Timing, WorkerOptions } from '../protocol.js'
import type { BudgetOptions, ExpectWithin, Precompiled, TestApi } from './api.js'
import { judgeRunTime, type Outcome, type Place, warmUp } from './blocks.js'
import { Body, type Pending } from './body.js'
import { FileRun } from './file-run.js'
import { Longest } from './longest.js'
import { errorAt } from './messages.js'
import { limitOf } from './meta.js'
import type { TaskClock } from './task-clock.js'
import { TaskTimeouts } from './timeouts.js'

export class Session implements TaskEvents, TestApi {
  readonly run: FileRun
  readonly timeouts: TaskTimeouts
  readonly #longest = new Longest()
  readonly #bodies = new Map<TaskClock, Body>()
  readonly #declared = new Map<Test, Error>()
  /** A retry finds the cache warm, and would pass without having looked. So a breach for compiling stands. */
  readonly #standing = new Map<Test, Error>()
  readonly #watchTransforms: () => Undo | undefined
  #stopTransforms: Undo | undefined

  /** Transforms are watched only while tests run: nothing times a file's own imports. */
  constructor(file: File, options: WorkerOptions, watchTransforms: () => Undo | undefined) {
    this.run = new FileRun(file, options)
    this.timeouts = new TaskTimeouts(this.run, this.#longest)
    this.#watchTransforms = watchTransforms
  }

  onSpanEnd(span: LiveSpan): void {
    this.run.onSpanEnd(span)
    this.#longest.add(span)
  }

  onDeclare(context: TestContext): void {
    const test = context.task as Test
    context.expectWithin = ((...args: unknown[]) => this.expectWithin(args, test)) as ExpectWithin
    const budget = Math.min(limitOf(test, 'runBudget', this.run.options.runBudget), limitOf(test, 'compileBudget'))
    if (budget < Infinity) this.#declared.set(test, new Error())
  }

  onSuiteStart(suite: Suite): void {
    if (suite !== suite.file) return void this.run.start(suite)
    this.run.endLoading()
    this.#stopTransforms = this.#watchTransforms()
  }

  onSuiteEnd(suite: Suite): void {
    if (suite === suite.file) this.#stopTransforms?.()
    this.#end(this.run.clockOf(suite))
  }

  onTestStart(test: Test): void {
    this.run.start(test)
  }

  onAttemptStart(test: Test): void {
    const clock = this.run.clockOf(test)
    if (clock && !clock.tried) return
    const breach = clock && this.#bodies.get(clock)?.findCompileBreach()
    if (breach && !this.#standing.has(test)) this.#standing.set(test, breach)
    this.#end(clock, false)
    this.run.start(test)
  }

  onAttemptOver(test: Test): void {
    this.run.clockOf(test)!.tried = true
  }

  async runBody(test: Test, body: () => unknown): Promise<void> {
    const clock = this.run.clockOf(test)!
    try {
      await this.#bodyOf(clock).run(body, this.#declared.get(test))
      const breach = this.#standing.get(test)
      if (!breach) return
      throw errorAt(breach, [
        'An earlier attempt compiled too much. That failure stands, as a later attempt finds the cache warm.',
        breach.message,
      ])
    } catch (error) {
      this.timeouts.explain(error, clock)
      throw error
    }
  }

  onAttemptEnd(test: Test): void {
    const clock = this.run.clockOf(test)!
    clock.tried = true
    if (test.result?.state === 'skip') this.#end(clock)
    else this.timeouts.explainResult(clock)
  }

  onTestEnd(test: Test): void {
    this.#end(this.run.clockOf(test))
  }

  expectWithin(args: unknown[], test?: Test): Promise<unknown> | undefined {
    const [budget, fn, options] = args as [number, () => unknown, BudgetOptions?]
    if (args.length > 1) {
      const name = 'expectWithin(ms, fn)'
      const findClock = (): TaskClock => this.#findClock('expectWithin', test)
      const result = this.judge(name, findClock, (place) => judgeRunTime(place, budget, fn, options))
      return this.failUnlessAwaited(name, result, test)
    }
    check('The budget of expectWithin()', budget, MS)
    const clock = this.#findClock('expectWithin', test)
    const body = clock.task.type === 'test' && !clock.ended ? this.#bodyOf(clock) : undefined
    if (!body || body.done) {
      throw new Error(
        `${PREFIX} expectWithin(ms) budgets a test's body, and none is running or about to. Use await expectWithin(ms, fn) here.`,
      )
    }
    body.called = { budget, origin: new Error() }
    return undefined
  }

  async precompile<T>(fn: () => T): Promise<Precompiled<Awaited<T>>> {
    return warmUp(this.ownerFor('precompile'), fn)
  }

  currentTiming(): Timing {
    const clock = this.#findClock('currentTiming')
    this.#bodies.get(clock)?.noteBudget()
    return clock.timing()
  }

  failUnlessAwaited<T>(name: string, result: T, test?: Test): T {
    const clock = (test && this.run.clockOf(test)) ?? this.run.findOwner()
    const body = clock?.task.type === 'test' && !clock.ended ? this.#bodyOf(clock) : undefined
    return body && !body.done && result instanceof Promise ? (body.failUnlessAwaited(name, result) as T) : result
  }

  /** Runs a block, and rejects unless its outcome is `wanted`. The test fails if its body ends first. */
  async judge(
    name: string,
    findClock: () => TaskClock,
    block: (place: Place) => Promise<Outcome>,
    wanted = true,
    prefix = '',
  ): Promise<unknown> {
    const pending: Pending = { name, origin: new Error() }
    const clock = findClock()
    const body = clock.task.type === 'test' && !clock.ended ? this.#bodyOf(clock) : undefined
    if (!body?.done) body?.pending.add(pending)
    try {
      const outcome = await block({ run: this.run, longest: this.#longest, clock })
      if (pending.abandoned) return outcome.value
      const { used } = outcome
      // The column shows the body's budget, or else the block's that came closest.
      if (used && wanted && body && !body.hasBudget && used.limit < Infinity) {
        if (!clock.budget || used.used * clock.budget.limit > clock.budget.used * used.limit) clock.budget = used
      }
      if (outcome.holds !== !wanted) return outcome.value
      const [first, ...rest] = outcome.describe()
      const error = errorAt(pending.origin, [prefix + first, ...rest])
      if (outcome.fewerCompilesWouldPass) body?.compileBreaches.push(error)
      throw error
    } finally {
      body?.pending.delete(pending)
    }
  }

  /** Who is running, which may be "one of several tests". */
  ownerFor(call: string): TaskClock {
    const clock = this.run.findOwner()
    if (!clock) {
      throw new Error(`${PREFIX} ${call}() was called after its test file had ended. Await the work that calls it.`)
    }
    return clock
  }

  #findClock(call: string, test?: Test): TaskClock {
    const clock = (test && this.run.clockOf(test)) ?? this.ownerFor(call)
    if (!clock.shared) return clock
    const mend =
      call === 'expectWithin'
        ? "Take it from the test's context: test(name, ({ expectWithin }) => …)."
        : 'Take `concurrent` off this test.'
    throw new Error(`${PREFIX} ${call}() cannot tell which test is running, as several are. ${mend}`)
  }

  #bodyOf(clock: TaskClock): Body {
    let body = this.#bodies.get(clock)
    if (!body) this.#bodies.set(clock, (body = new Body(this.run, this.#longest, clock)))
    return body
  }

  #end(clock: TaskClock | undefined, isLast = true): void {
    if (!clock) return
    this.timeouts.explainResult(clock)
    this.run.end(clock, isLast)
    this.#bodies.delete(clock)
  }
}

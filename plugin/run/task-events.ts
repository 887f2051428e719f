import type { Progress } from '../context.js'
import { captureStack } from '../util/call-site.js'
import type { Undo } from '../util/patch.js'
import { failTest, hasUntimedCallback, type TaskEvents } from '../vitest/runner.js'
import type { Suite, Task, Test, TestContext } from '../vitest/types.js'
import { judgeBody, takeRecompiles } from './budgets/body.js'
import { explainHookTimeouts, findReplacedTimeout } from './failures.js'
import type { FileSession } from './file-session.js'
import { failsOnRecompile, hasTimeBudget, limitOf } from './meta.js'
import type { Owners } from './owners.js'
import type { ExpectWithin } from './public-api.js'
import type { TestApi } from './test-api.js'

/** Turns what Vitest says of one file's tasks into attempts. */
export class FileEvents implements TaskEvents {
  readonly #session: FileSession
  readonly #owners: Owners
  readonly #progress: Progress
  readonly #api: TestApi
  /** Where each test with a budget in its `meta` was declared, which a breach points at. */
  readonly #declared = new Map<Test, Error>()
  readonly #hookSources: () => Undo
  readonly #onFileEnd: ((owners: Owners) => Promise<void>) | undefined
  #unhookSources: Undo | undefined

  /** `hookSources` switches on the sources that are wanted only while hooks and tests run. */
  constructor(
    session: FileSession,
    api: TestApi,
    hookSources: () => Undo,
    onFileEnd?: (owners: Owners) => Promise<void>,
  ) {
    this.#session = session
    this.#owners = session.owners
    this.#api = api
    this.#progress = session.owners.file.context.progress
    this.#hookSources = hookSources
    this.#onFileEnd = onFileEnd
  }

  onDeclare(context: TestContext): void {
    const test = context.task as Test
    context.expectWithin = ((...args: unknown[]) => this.#api.expectWithin(args, test)) as ExpectWithin
    const { skip } = context
    // Vitest would report a test as skipped if it got to its `skip()` while the plugin was looking at its timeout.
    Reflect.set(context, 'skip', (...args: Parameters<typeof skip>) => {
      if (this.pendingLook && this.#owners.find()?.task === test && args[0] !== false) {
        throw new Error('skip() was called after the timeout.')
      }
      return skip(...args)
    })
    const { settings } = this.#session
    if (limitOf(test, 'runBudget') < Infinity) this.#owners.file.context.cpu?.waits.watch()
    if (hasTimeBudget(test, settings) || failsOnRecompile(test, settings)) this.#declared.set(test, captureStack())
  }

  onSuiteStart(suite: Suite): void {
    if (suite === suite.file) {
      this.#session.endLoading()
      this.#progress.endImport()
      this.#unhookSources = this.#hookSources()
    } else this.#owners.start(suite)
  }

  onSuiteEnd(suite: Suite): Promise<void> | undefined {
    if (suite !== suite.file) {
      this.#end(suite)
      // Vitest has not set the suite's state yet. The state follows from the suite's tests unless one of its own hooks
      // has failed, so only then is a result kept.
      this.#progress.onTaskEnd(suite, Boolean(suite.result?.errors?.length))
      return undefined
    }
    this.#owners.file.clock.fetchLateEvidence(this.#session.settings.reference ? 'verdict' : 'report')
    this.#end(suite)
    const ending = this.#onFileEnd?.(this.#owners)
    this.#unhookSources?.()
    this.#progress.endFile()
    return ending
  }

  onUntimedHook(suite: Suite): void {
    if (!this.#owners.latestOf(suite)?.ended) this.#progress.onUntimedHook(suite)
  }

  onTestStart(test: Test): void {
    this.#progress.onTestStart(test)
    this.#owners.start(test)
  }

  onAttemptStart(test: Test): void {
    if (this.#owners.latestOf(test)?.tried !== false) this.#owners.start(test)
  }

  onAttemptOver(test: Test): void {
    this.#owners.latestOf(test)!.markTried()
  }

  get pendingLook(): Promise<void> | undefined {
    return this.#owners.looks.pending
  }

  runBody(test: Test, body: () => unknown, abort: (reason: Error) => void): Promise<void> {
    const attempt = this.#owners.latestOf(test)!
    const settleError = async (thrown: unknown): Promise<unknown> => {
      await this.pendingLook
      const timeout = findReplacedTimeout(thrown, attempt)
      if (timeout) abort(timeout)
      return timeout ?? thrown
    }
    return judgeBody(attempt, () => this.#owners.runAs(attempt, body), settleError, this.#declared.get(test)).finally(
      () => hasUntimedCallback(test) && this.#progress.onUntimedHook(test),
    )
  }

  onAttemptEnd(test: Test): void {
    const attempt = this.#owners.latestOf(test)!
    attempt.markTried()
    if (test.result?.state === 'skip') this.#end(test)
    else explainHookTimeouts(attempt)
    // A recompile in `afterEach` comes after the body has been judged, so it is checked here.
    const error = takeRecompiles(attempt, this.#declared.get(test))
    if (error && test.result?.state === 'pass') failTest(test, error)
  }

  onTestEnd(test: Test): void {
    this.#end(test)
  }

  #end(task: Task): void {
    const attempt = this.#owners.latestOf(task)
    if (attempt) this.#owners.end(attempt)
    if (task.type === 'test') this.#progress.onTaskEnd(task)
  }
}

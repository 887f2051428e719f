// Follows the life of each task. Browser mode loads no custom runner, so the hooks of the running one are wrapped
// instead. `runSuite` and `runTest` in Vitest's packages/runner/src/run.ts decide the order in which they are called.
import { isThenable } from '../util/check.js'
import { type Method, Patches } from '../util/patch.js'
import { abortSignal, type AroundHook, isUntimedAroundHook, retimeAroundHook } from './around-hooks.js'
import type { Timeouts } from './timeouts.js'
import type { Suite, Task, Test, TestContext, VitestApi } from './types.js'

export interface TaskEvents {
  /** Called inside the user's `test()` call. */
  onDeclare(context: TestContext): void
  onSuiteStart(suite: Suite): void
  onSuiteEnd(suite: Suite): Promise<void> | undefined
  onUntimedHook(suite: Suite): void
  onTestStart(test: Test): void
  /** May be called more than once for one attempt: for each `aroundEach` hook, and by `onBeforeTryTask`. */
  onAttemptStart(test: Test): void
  /** Set while the plugin is inspecting a test that has timed out. The next task must wait for it. */
  readonly pendingLook: Promise<void> | undefined
  /** `abort` aborts the test's signal. */
  runBody(test: Test, body: () => unknown, abort: (reason: Error) => void): Promise<void>
  onAttemptEnd(test: Test): void
  /** One of the test's `aroundEach` hooks has ended, so whatever starts next is a new attempt. */
  onAttemptOver(test: Test): void
  onTestEnd(test: Test): void
}

export type Runner = Record<string, Method | undefined>

const willRun = (task: Test | Suite): boolean =>
  (task.mode === 'run' || task.mode === 'queued') && task.result?.state !== 'fail'

/** `events` gives the listener of the file that is running. */
export function followTasks(
  runner: Runner,
  vitest: VitestApi,
  timeouts: Timeouts,
  events: () => TaskEvents,
  onResultsSent: () => void,
): void {
  const { TestRunner } = vitest
  function before(name: string, listener: (subject: never) => void): void {
    const original = runner[name]
    runner[name] = (subject, detail) => {
      listener(subject as never)
      return original?.call(runner, subject, detail)
    }
  }

  /** An attempt starts with its `aroundEach`, and may get no further. */
  function asAttempt(hook: AroundHook): AroundHook {
    async function attempt(...args: Parameters<AroundHook>): Promise<unknown> {
      const { task } = args[1] as TestContext
      events().onAttemptStart(task)
      try {
        return await hook(...args)
      } finally {
        events().onAttemptOver(task)
      }
    }
    return Object.assign(attempt, hook)
  }

  function retimeAroundHooks(suite: Suite): void {
    const hooks = TestRunner.getSuiteHooks(suite) as unknown as Record<string, AroundHook[] | undefined> | undefined
    if (!hooks) return
    if (hasUntimedHook(hooks)) events().onUntimedHook(suite)
    hooks.aroundAll &&= hooks.aroundAll.map((hook) => retimeAroundHook(hook, 'aroundAll', timeouts))
    hooks.aroundEach &&= hooks.aroundEach.map((hook) => asAttempt(retimeAroundHook(hook, 'aroundEach', timeouts)))
  }

  before('extendTaskContext', (context: TestContext) => events().onDeclare(context))
  before('onTaskUpdate', onResultsSent)
  const { onBeforeRunSuite, onAfterRunSuite, runTask } = runner
  runner.onBeforeRunSuite = (suite: Suite) => {
    events().onSuiteStart(suite)
    retimeAroundHooks(suite)
    // Vitest does not call `onAfterRunSuite` for a suite that is skipped, or that failed to load.
    function endIfIdle(): void {
      if (!willRun(suite)) void events().onSuiteEnd(suite)
    }
    const result = onBeforeRunSuite?.call(runner, suite)
    return isThenable(result) ? result.then(endIfIdle) : endIfIdle()
  }
  runner.onAfterRunSuite = (suite: Suite) => {
    const proceed = (): unknown => onAfterRunSuite?.call(runner, suite)
    return events().onSuiteEnd(suite)?.then(proceed) ?? proceed()
  }
  before('onBeforeRunTask', (test: Test) => willRun(test) && events().onTestStart(test))
  before('onBeforeTryTask', (test: Test) => events().onAttemptStart(test))
  before('onAfterRetryTask', (test: Test) => events().onAttemptEnd(test))
  before('onAfterRunTask', (test: Test) => events().onTestEnd(test))

  for (const name of ['onBeforeRunSuite', 'onAfterRunSuite', 'onAfterRunTask']) {
    const step = runner[name]!
    runner[name] = (task: Task) => events().pendingLook?.then(() => step(task)) ?? step(task)
  }

  runner.runTask = (test: Test) =>
    events().runBody(
      test,
      () => (runTask ? runTask.call(runner, test) : TestRunner.getTestFn(test)()),
      (reason) => abortSignal(test.context, reason, timeouts),
    )
}

/** Calls back as Vitest starts to import a file: with the path of a setup file, or with undefined for the test file. */
export function followImports(runner: Runner, onImport: (setupFile: string | undefined) => void): void {
  new Patches().method('runner', runner, 'importFile', (proceed, [path, source]) => {
    onImport(source === 'setup' ? (path as string) : undefined)
    return proceed()
  })
}

/**
 * Vitest wraps a hook in a function of this name unless its timeout is 0. See `withTimeout` in
 * packages/runner/src/context.ts.
 */
const isUntimed = (hook: Method): boolean => hook.name !== 'runWithTimeout'

function hasUntimedHook(hooks: Record<string, AroundHook[] | undefined>): boolean {
  return Object.entries(hooks).some(([name, list = []]) =>
    list.some(name.startsWith('around') ? isUntimedAroundHook : isUntimed),
  )
}

/** Whether the test has asked for an `onTestFinished` or `onTestFailed` with a timeout of 0. */
export const hasUntimedCallback = (test: Test): boolean =>
  ['onFinished', 'onFailed'].some((list) => (Reflect.get(test, list) as Method[] | undefined)?.some(isUntimed))

/** Fails a test whose hooks are over. Vitest reads the result afterwards, to decide on a retry. */
export function failTest({ result }: Test, { name, message, stack }: Error): void {
  Object.assign(result!, { state: 'fail', errors: [...(result!.errors ?? []), { name, message, stack }] })
}

/** Adds a notice to a test that is running. */
export async function annotate(task: Task, text: string): Promise<void> {
  try {
    if (task.type === 'test') await task.context.annotate(text, 'notice')
  } catch {
    // Vitest refuses annotations once a soft assertion has failed, and that must not hide the test's own error.
  }
}

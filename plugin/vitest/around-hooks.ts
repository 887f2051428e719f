// Vitest times `aroundEach` and `aroundAll` with a timer that it captured at import, and reads each hook's timeout from
// a private symbol. See `callAroundHooks` and `getAroundHookTimeout` in its runner. Here that timeout is set to none,
// and both phases of the hook are timed again, with the same errors.
import { type Method, Patches } from '../util/patch.js'
import { inertLimit, type Limit, type StartLimit, type Timeouts } from './timeouts.js'
import type { TestContext } from './types.js'

export const AROUND_TIMEOUT = Symbol.for('VITEST_AROUND_TIMEOUT')
const AROUND_STACK = Symbol.for('VITEST_AROUND_STACK_TRACE')

type Phase = 'setup' | 'teardown'
export type AroundHook = ((run: () => Promise<void>, ...rest: unknown[]) => unknown) & {
  [AROUND_TIMEOUT]?: number
  [AROUND_STACK]?: Error
}

function timeoutError(hook: AroundHook, name: string, phase: Phase): Error {
  const error = new Error(`The ${phase} phase of "${name}" hook timed out after ${hook[AROUND_TIMEOUT]}ms.`)
  error.name = phase === 'setup' ? 'AroundHookSetupError' : 'AroundHookTeardownError'
  const registered = hook[AROUND_STACK]
  if (registered?.stack) error.stack = registered.stack.replace(registered.message, error.message)
  return error
}

/**
 * Aborts a test's signal, whose controller is private to Vitest. A hook that times out aborts it (see `abortIfTimeout`
 * in Vitest's runner), so a dummy `onTestFinished` hook is made to time out, and `reason` is put in the place of that
 * timeout's error.
 */
export function abortSignal(context: TestContext, reason: Error, timeouts: Timeouts): void {
  const { task } = context as { task: { onFinished?: Method[] } }
  const registered = task.onFinished
  task.onFinished = undefined as Method[] | undefined
  context.onTestFinished(() => new Promise(() => {}), 1)
  const hook = task.onFinished![0]!
  task.onFinished = registered

  let expire = (): void => {}
  const keepCallback: StartLimit = (_role, _timeout, onExpire) => {
    expire = onExpire
    return inertLimit()
  }
  timeouts.divert(keepCallback, () => hook(context) as Promise<unknown>).catch(() => {})
  const patches = new Patches()
  patches.method('abort', AbortController.prototype, 'abort', (proceed, args) => {
    patches.undo()
    args[0] = reason
    return proceed()
  })
  expire()
  patches.undo()
}

export const isUntimedAroundHook = ({ [AROUND_TIMEOUT]: ms = 0 }: AroundHook): boolean => !(ms > 0 && ms < Infinity)

export function retimeAroundHook(hook: AroundHook, name: 'aroundEach' | 'aroundAll', timeouts: Timeouts): AroundHook {
  const timeout = hook[AROUND_TIMEOUT] ?? 0

  const retimed: AroundHook = (run, ...rest) => {
    const context = name === 'aroundEach' ? (rest[0] as TestContext) : undefined
    if (isUntimedAroundHook(hook)) return hook(run, ...rest)

    return new Promise((resolve, reject) => {
      let running: { phase: Phase; limit: Limit } | undefined
      let state: 'setup' | 'inside' | 'done' | 'timed out' = 'setup'

      function fail(phase: Phase): void {
        running = undefined
        state = 'timed out'
        const error = timeoutError(hook, name, phase)
        if (context) abortSignal(context, error, timeouts)
        reject(error)
      }
      // `expire` must share its scope with the callback below that hears of the hook's end. The search of a heap
      // snapshot starts from the scope of the timeout's callback.
      const expire = (): void => fail(running!.phase)
      function begin(phase: Phase): void {
        running = { phase, limit: timeouts.start(timeout, expire) }
        running.limit.unref()
      }
      function end(): void {
        // Vitest lets a phase that blocked the thread for too long pass, but no pause may outlast compileTimeout.
        if (running?.limit.stop().overrun === 'compile') fail(running.phase)
        running = undefined
      }
      async function runInside(): Promise<void> {
        if (state === 'setup') end()
        if (state === 'timed out') throw new Error('__VITEST_INTERNAL_AROUND_HOOK_ABORT__')
        if (state !== 'setup') return run() // Vitest refuses a second call
        state = 'inside'
        await run()
        if (state === 'inside') begin('teardown')
      }
      async function call(): Promise<void> {
        try {
          await hook(runInside, ...rest)
        } finally {
          end()
          if (state !== 'timed out') state = 'done'
        }
      }

      begin('setup')
      call().then(() => resolve(undefined), reject)
    })
  }
  return Object.assign(retimed, { [AROUND_TIMEOUT]: 0, [AROUND_STACK]: hook[AROUND_STACK] })
}

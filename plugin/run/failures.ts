// Adds to the errors of a failed test where its time went.
import type { DeadlineResult } from '../clock/deadline.js'
import { Diagnosis } from '../explain/cause.js'
import { describeExpiry, describeOwnClock, isOwnError } from '../explain/messages.js'
import type { WaitedSplit } from '../protocol.js'
import { periodOf } from '../timeline/split.js'
import { debug } from '../util/debug.js'
import { errorText } from '../util/format.js'
import { annotate } from '../vitest/runner.js'
import { readTimeoutMessage } from '../vitest/timeouts.js'
import type { Attempt } from './attempt.js'

/** What the errors of polls and browser actions say, unless they pass on the last error of their own callback. */
const OF_A_WAIT = /Timeout \d+ms exceeded|Timed out in wait|Matcher did not succeed in time|didn't resolve in time/
/** What a failed comparison of numbers says, or a deadline of the test's own. */
const MAY_BE_ABOUT_TIME =
  /\d\S* to (?:not )?be (?:less|greater|below|above|at |close to|within)|timed? ?out|deadline|too (?:slow|long)|\btook\b|elapsed|duration|\d ?ms\b/i
/** In ms. A wait that expired more than this long before the test failed is not taken for the cause. */
const JUST_NOW = 50
/**
 * The least time off the clock that may have upset a test's own stopwatch: in ms, and as a share of the test's time.
 */
const MUCH = { ms: 50, share: 0.25 }

interface ErrorLike {
  message?: unknown
  stack?: unknown
  cause?: unknown
}

/** Undefined if the diagnosis fails, which must not hide Vitest's own error. */
export function diagnose(
  owner: Attempt,
  result: DeadlineResult,
  wasStopped: boolean,
): { diagnosis: Diagnosis; lines: () => string[] } | undefined {
  const { wall, compile, run, cpuWait, gpuWait, left } = result
  debug(`${result.overrun === 'compile' ? 'compileTimeout' : 'a timeout'} was reached`, {
    wall,
    compile,
    run,
    cpuWait,
    gpuWait,
    left,
  })
  try {
    const { context } = owner
    const period = periodOf(context.clock.timeline, result.start, result.wall)
    const diagnosis = new Diagnosis({ context, owner, period, split: result, limit: 'timeout', wasStopped })
    const describe = describeExpiry(context, result, diagnosis)
    return { diagnosis, lines: () => orNothing(describe) }
  } catch {
    return undefined
  }
}

function orNothing(describe: () => string[]): string[] {
  try {
    return describe()
  } catch {
    return []
  }
}

/**
 * Replaces an error's message, in its stack too. Vitest prints errors with equal stacks as one, and the stack of a
 * timeout may lack its message, so it is added there.
 */
function rewrite(error: ErrorLike, old: string, message: string): void {
  const { stack } = error
  Reflect.set(error, 'message', message)
  if (typeof stack !== 'string') return
  // A line with an @, or that starts with "at", could be read as a frame.
  const head = message.replace(/^(?: *- .*@| {4}(?:at |.*@)).*\n?/gm, '')
  const rewritten = stack.includes(old)
    ? stack.replace(old, () => head)
    : `Error: ${head}\n${stack.replace(/^Error\b.*\n/, '')}`
  Reflect.set(error, 'stack', rewritten)
}

/** Rewrites `error`, live or serialised, if it is the timeout of something that `attempt` ran. */
function explainTimeout(error: ErrorLike, attempt: Attempt): boolean {
  const { message } = error
  const said = typeof message === 'string' ? readTimeoutMessage(message) : undefined
  if (typeof message !== 'string' || !said) return false
  const expiry = attempt.takeExpiry(said.timeout)
  if (!expiry) return true

  const { compileTimeout, lines, wasBusy } = expiry
  if (wasBusy) attempt.getLog().saved.failedBusy = true
  if (compileTimeout === undefined) {
    rewrite(error, message, [said.firstLine, ...lines()].join('\n') + message.slice(said.firstLine.length))
  } else {
    const stuck = `${said.subject} timed out: it waited for compiles for longer than its compileTimeout of ${compileTimeout}ms.`
    rewrite(error, message, [stuck, ...lines()].join('\n'))
  }
  return true
}

/**
 * If the code threw during the look at its timeout, Vitest may report `thrown` in the place of the timeout's error.
 * This gives the timeout's error in that case, and otherwise undefined.
 */
export function findReplacedTimeout(thrown: unknown, { pendingExpiry: expiry }: Attempt): Error | undefined {
  if (!expiry?.mayBeReplaced || readTimeoutMessage(errorText(thrown))) return undefined
  return new Error(`${expiry.subject} timed out in ${expiry.timeout}ms.`)
}

/** Explains the timeouts among a task's errors. A hook's error reaches the task's result without passing the plugin. */
export function explainHookTimeouts(attempt: Attempt): void {
  const errors = attempt.task.result?.errors ?? []
  for (const [index, error] of errors.entries()) {
    if (attempt.explainedErrors.has(index)) continue
    const { name, message, stack } = findReplacedTimeout(error, attempt) ?? {}
    if (message) errors[index] = { name, message, stack }
    explainTimeout(Object(errors[index]) as ErrorLike, attempt)
    attempt.explainedErrors.add(index)
  }
}

function explainExpiredWait(error: ErrorLike, attempt: Attempt): boolean {
  const wait = attempt.lastExpiredWait
  const { message, cause } = error
  if (!wait || typeof message !== 'string') return false
  const saysSo = [message, (Object(cause) as ErrorLike).message].some((text) => OF_A_WAIT.test(String(text)))
  if (!saysSo && attempt.clock.now() > wait.start + wait.wall + JUST_NOW) return false
  rewrite(error, message, [message.trimEnd(), ...(diagnose(attempt, wait, false)?.lines() ?? [])].join('\n'))
  return true
}

/** Adds where the time went to the error that has ended a test's body. `split` is the body's. */
export async function explainFailure(thrown: unknown, attempt: Attempt, split: WaitedSplit): Promise<void> {
  const { task } = attempt
  const error = Object(thrown) as ErrorLike & { code?: unknown }
  // Vitest is about to append a copy of this error to the task's list, which must not be explained again.
  attempt.explainedErrors.add(task.result?.errors?.length ?? 0)
  if (explainTimeout(error, attempt) || isOwnError(error) || task.type !== 'test') return
  if (task.fails || error.code === 'VITEST_PENDING' || explainExpiredWait(error, attempt)) return
  if (!MAY_BE_ABOUT_TIME.test(String(error.message))) return
  const offTheClock = split.compile + (split.cpuWait ?? 0)
  if (offTheClock < Math.max(MUCH.ms, MUCH.share * split.wall)) return
  await annotate(task, describeOwnClock(split))
}

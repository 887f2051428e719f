// A test's body, judged against its budgets.
import { bus } from '../../clock/bus.js'
import { judgedTime } from '../../clock/cpu-wait.js'
import { isChargedToCompileBudget } from '../../clock/kinds.js'
import { mayBelongTo } from '../../clock/owner.js'
import { Recorder } from '../../clock/recorder.js'
import type { LiveSpan } from '../../clock/span.js'
import type { Budget } from '../../protocol.js'
import { errorText, formatMs, plural } from '../../text/format.js'
import type { Attempt } from '../attempt.js'
import { describeLimit, errorAt, listSpans, noteIfShared } from '../messages.js'
import { explainTimeout } from '../timeouts.js'
import { checkMeta, failsOnRecompile, limitOf } from './limits.js'
import { BudgetRecorder, waitForGpu } from './run-time.js'

function runBudgetOf(attempt: Attempt): number {
  return attempt.statedBudget?.ms ?? limitOf(attempt.task, 'runBudget', attempt.settings.runBudget)
}

/** Brings the attempt's `budget` up to date, if its body has one. */
export function noteBodyBudget(attempt: Attempt): void {
  const limit = runBudgetOf(attempt) * attempt.settings.budgetScale
  if (limit === Infinity) return
  attempt.budget = { limit, used: attempt.body ? judgedTime(attempt.body.read(), attempt.settings.excuseCpuWait) : 0 }
}

/** The reports show the body's budget, or else that of the function that came closest to its limit. */
export function noteFunctionBudget(attempt: Attempt, budget: Budget): void {
  if (attempt.task.type !== 'test' || budget.limit === Infinity || runBudgetOf(attempt) < Infinity) return
  const closest = attempt.budget
  if (!closest || budget.used * closest.limit > closest.used * budget.limit) attempt.budget = budget
}

function watchCompileBudget(attempt: Attempt, limit: number, declared?: Error) {
  const { settings } = attempt
  const charged = (span: LiveSpan): boolean => isChargedToCompileBudget(span) && mayBelongTo(span.owner, attempt)
  const recorder = new Recorder(bus, { credits: charged, ranks: charged })
  function findBreach(): Error | undefined {
    const { compile } = recorder.read('settled')
    attempt.compileBudget = { limit: limit * settings.budgetScale, used: compile }
    if (compile <= attempt.compileBudget.limit) return undefined
    const spans = [...recorder.longest, ...bus.openSpans(charged)]
    const given = limitOf(attempt.task, 'compileBudget') === limit ? 'meta.compileBudget' : 'the option compileBudget'
    const verdict = `Compile time ${formatMs(compile)} is over the compile budget of ${describeLimit(settings, limit)} (${given}).`
    if (!attempt.enforces(() => [verdict])) return undefined
    return errorAt(declared, [verdict, ...listSpans(settings, 'Longest compiles', spans), ...noteIfShared(spans)])
  }
  return { recorder, findBreach }
}

/** The error if the attempt has recompiled since this was last called, and must not. */
export function takeRecompiles(attempt: Attempt, declared?: Error): Error | undefined {
  const { recompiles, settings } = attempt
  attempt.recompiles = undefined
  if (!recompiles) return undefined
  const verdict = `The test made ${plural(recompiles.length, 'recompile')}, and failOnRecompile is on. Cache what is compiled, or list it under \`ignore\`.`
  const error = errorAt(declared, [
    verdict,
    ...listSpans(settings, 'Recompiles', recompiles),
    ...noteIfShared(recompiles),
  ])
  attempt.standingBreach ??= error
  return error
}

async function failOnForgottenChecks({ pendingChecks = new Set(), handedOut = [] }: Attempt): Promise<void> {
  const [running] = pendingChecks
  if (running) {
    throw errorAt(running.origin, [
      `${running.name} was not awaited: it was still running when the test ended. Put await before it.`,
    ])
  }
  for (const { name, promise } of handedOut.filter((each) => !each.promise.awaited)) {
    await promise.catch((error: unknown) => {
      throw errorAt(error as Error, [`${name} was not awaited, and failed. Put await before it.`, errorText(error)])
    })
  }
}

/** `declared` is where the test was declared, which a breach of its `meta` points at. */
export async function judgeBody(attempt: Attempt, body: () => unknown, declared?: Error): Promise<void> {
  const { settings } = attempt
  checkMeta(attempt.task)
  if (runBudgetOf(attempt) < Infinity) await waitForGpu(attempt, 'all')
  const compileLimit = limitOf(attempt.task, 'compileBudget', settings.compileBudget)
  const recorder = (attempt.body = new BudgetRecorder(attempt))
  const compiles = compileLimit < Infinity ? watchCompileBudget(attempt, compileLimit, declared) : undefined
  try {
    await body()
    if (attempt.pendingChecks ?? attempt.handedOut) await failOnForgottenChecks(attempt)

    const budget = runBudgetOf(attempt)
    const limit = budget * settings.budgetScale
    if (limit < Infinity) {
      const waiting = waitForGpu(attempt, 'all', recorder.gpuMark, limit)
      if (waiting) await waiting
      const split = recorder.read('settled')
      attempt.budget = { limit, used: attempt.judge(split, limit) }
      attempt.bodyEnded = true
      const describe = (): string[] => recorder.describe(budget, split)
      if (attempt.budget.used > limit && attempt.enforces(describe)) {
        throw errorAt(attempt.statedBudget?.origin ?? declared, describe())
      }
    }
    if (compiles || failsOnRecompile(attempt.task, settings)) await waitForGpu(attempt, 'compiles', recorder.gpuMark)
    const breach = compiles?.findBreach() ?? takeRecompiles(attempt, declared)
    if (breach) throw breach
    if (!attempt.standingBreach) return
    throw errorAt(attempt.standingBreach, [
      'An earlier attempt compiled too much. That failure stands, as a later attempt finds the cache warm.',
      attempt.standingBreach.message,
    ])
  } catch (error) {
    // Also where the body has failed for another reason first.
    attempt.standingBreach ??= compiles?.findBreach()
    explainTimeout(error, attempt)
    if (!attempt.bodyEnded) noteBodyBudget(attempt)
    throw error
  } finally {
    attempt.bodyEnded = true
    attempt.pendingChecks?.forEach((pending) => (pending.abandoned = true))
    recorder.close()
    compiles?.recorder.close()
  }
}

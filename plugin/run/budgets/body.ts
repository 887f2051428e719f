// Judges a test's body against its budgets. `function.ts` does so for one function, and `compiles.ts` has the matchers
// on compiles. Run time is measured by `run-time.ts`. Each attempt keeps what it has stated and breached in `state.ts`,
// and `checks.ts` catches a check that the test did not await.
import { isAssertedByDefault, isChargedToCompileBudget } from '../../clock/kinds.js'
import { mayBelongTo } from '../../clock/owner.js'
import { Recorder } from '../../clock/recorder.js'
import type { SpanFacts } from '../../clock/span.js'
import { describeLimit, errorAt, listSpans, noteIfShared } from '../../explain/messages.js'
import type { Budget } from '../../protocol.js'
import { debug } from '../../util/debug.js'
import { formatMsAgainst, plural } from '../../util/format.js'
import { checkHooksAreOn } from '../../util/guard.js'
import type { Attempt } from '../attempt.js'
import { explainFailure } from '../failures.js'
import { checkMeta, failsOnRecompile, limitOf } from '../meta.js'
import { BudgetRecorder, waitForGpu } from './run-time.js'

function runBudgetOf(attempt: Attempt): number {
  return attempt.budgets.stated?.ms ?? limitOf(attempt.task, 'runBudget', attempt.settings.runBudget)
}

/** Brings the attempt's `budget` up to date, if its body has one. */
export function noteBodyBudget(attempt: Attempt): void {
  const limit = runBudgetOf(attempt) * attempt.settings.budgetScale
  if (limit === Infinity) return
  attempt.budgets.showRunBudget({ limit, used: attempt.budgets.readBody?.() ?? 0 })
}

/** The reports show the body's budget, or else that of the function that came closest to its limit. */
export function noteFunctionBudget(attempt: Attempt, budget: Budget): void {
  if (attempt.task.type !== 'test' || budget.limit === Infinity || runBudgetOf(attempt) < Infinity) return
  attempt.budgets.showIfClosest(budget)
}

function watchCompileBudget(attempt: Attempt, limit: number, declared?: Error) {
  const { settings } = attempt
  const charged = (span: SpanFacts): boolean => isChargedToCompileBudget(span) && mayBelongTo(span.owner, attempt)
  const recorder = new Recorder(attempt.clock, { credits: charged })
  function findBreach(): Error | undefined {
    const { compile } = recorder.stretch.settle()
    attempt.budgets.showCompileBudget({ limit: limit * settings.budgetScale, used: compile })
    if (compile <= limit * settings.budgetScale) return undefined
    debug('a compile budget was broken', { limit, scale: settings.budgetScale, compile })
    const spans = [...attempt.clock.file!.longest.since(recorder.start, charged), ...attempt.clock.openSpans(charged)]
    const given = limitOf(attempt.task, 'compileBudget') === limit ? 'meta.compileBudget' : 'the option compileBudget'
    const verdict = `Compile time ${formatMsAgainst(compile, limit * settings.budgetScale)} is over the compile budget of ${describeLimit(settings, limit)} (${given}).`
    if (!attempt.enforces(() => [verdict])) return undefined
    return errorAt(declared, [verdict, ...listSpans(settings, 'Longest compiles', spans), ...noteIfShared(spans)])
  }
  return { recorder, findBreach }
}

/** The error for the attempt's recompiles since the last call, under `failOnRecompile`. Undefined if there are none. */
export function takeRecompiles(attempt: Attempt, declared?: Error): Error | undefined {
  const { budgets, settings } = attempt
  const recompiles = budgets.takeRecompiles()
  if (!recompiles) return undefined
  const verdict = `The test made ${plural(recompiles.length, 'recompile')}, and failOnRecompile is on. Cache what is compiled, or list it under \`ignore\`.`
  const error = errorAt(declared, [
    verdict,
    ...listSpans(settings, 'Recompiles', recompiles),
    ...noteIfShared(recompiles),
  ])
  budgets.noteStandingBreach(error)
  return error
}

/**
 * Runs a test's body, and throws if it breaks a budget. `settleError` is given the error that ended the body, and gives
 * the one with which the test fails. `declared` is where the test was declared, which a breach of its `meta` points at.
 */
export async function judgeBody(
  attempt: Attempt,
  body: () => unknown,
  settleError: (thrown: unknown) => Promise<unknown>,
  declared?: Error,
): Promise<void> {
  const { settings, budgets } = attempt
  checkMeta(attempt.task)
  if (runBudgetOf(attempt) < Infinity) await waitForGpu(attempt, 'all')
  const compileLimit = limitOf(attempt.task, 'compileBudget', settings.compileBudget)
  const recorder = new BudgetRecorder(attempt)
  budgets.startBody(() => recorder.read().used)
  const compiles = compileLimit < Infinity ? watchCompileBudget(attempt, compileLimit, declared) : undefined
  try {
    await body()
    const checking = budgets.failOnForgottenChecks()
    if (checking) await checking

    const budget = runBudgetOf(attempt)
    const limit = budget * settings.budgetScale
    if (limit < Infinity) {
      const waiting = waitForGpu(attempt, 'all', recorder.gpuMark, limit)
      if (waiting) await waiting
      const split = await recorder.finish()
      const { used } = split
      if (used <= limit) attempt.noteHeld(split, limit)
      budgets.showRunBudget({ limit, used })
      budgets.endBody()
      const describe = (): string[] => recorder.describe(budget, split)
      if (used > limit && attempt.enforces(describe)) {
        throw errorAt(budgets.stated?.origin ?? declared, describe())
      }
    }
    // A page's counts come a little late, and the test's timing is about to be written.
    const fetching = limit === Infinity && attempt.context.cpu?.fetch(recorder.stretch.read(), !settings.reference)
    if (fetching) await fetching
    if (compiles || failsOnRecompile(attempt.task, settings)) {
      checkHooksAreOn(compiles ? 'The compile budget' : 'failOnRecompile', isAssertedByDefault)
      await waitForGpu(attempt, 'compiles', recorder.gpuMark)
    }
    const breach = compiles?.findBreach() ?? takeRecompiles(attempt, declared)
    if (breach) throw breach
    if (!budgets.standingBreach) return
    throw errorAt(budgets.standingBreach, [
      'An earlier attempt compiled too much. That failure stands, as a later attempt finds the cache warm.',
      budgets.standingBreach.message,
    ])
  } catch (thrown) {
    const error = await settleError(thrown)
    // A broken compile budget stands for later attempts even if the body has failed for another reason first.
    if (!budgets.standingBreach) budgets.noteStandingBreach(compiles?.findBreach())
    if (!budgets.bodyEnded) noteBodyBudget(attempt)
    await explainFailure(error, attempt, recorder.settle())
    throw error
  } finally {
    budgets.endBody()
    recorder.close()
    compiles?.recorder.close()
  }
}

// One function that a test hands over: judged against a budget, or run as a warm-up.
import { bus } from '../../clock/bus.js'
import { CallSite } from '../../platform/call-site.js'
import type { Split } from '../../protocol.js'
import { check, checkOptions, FUNCTION, isThenable, MS, oneOf, wholeNumber } from '../../text/check.js'
import { runInSpan } from '../../toolkit/declare.js'
import { recordCompiles } from '../../toolkit/listen.js'
import { REDUCTIONS } from '../../toolkit/timers/reductions.js'
import type { Attempt } from '../attempt.js'
import type { BudgetOptions, Precompiled } from '../public-api.js'
import { BudgetRecorder, type Outcome, waitForGpu } from './run-time.js'

const BUDGET_OPTIONS = {
  warmup: wholeNumber(0),
  samples: wholeNumber(1),
  reduce: oneOf(['median', 'mean', 'min', 'max', 'sum']),
}

export async function judgeFunction(
  attempt: Attempt,
  budget: number,
  fn: () => unknown,
  sampling: BudgetOptions = {},
): Promise<Outcome> {
  check('The budget of expectWithin()', budget, MS)
  check('What expectWithin() measures', fn, FUNCTION)
  checkOptions('expectWithin()', sampling, BUDGET_OPTIONS)
  const { warmup = 0, samples = 1, reduce = 'median' } = sampling
  const limit = budget * attempt.settings.budgetScale

  for (let call = 0; call < warmup; call++) await fn()
  const splits: Split[] = []
  let slowest: { recorder: BudgetRecorder; run: number } | undefined
  let value: unknown
  while (splits.length < samples) {
    // No needless await: it would let a concurrent test run inside the sample.
    const earlier = waitForGpu(attempt, 'all')
    if (earlier) await earlier
    const recorder = new BudgetRecorder(attempt)
    try {
      value = fn()
      if (isThenable(value)) value = await value
      const own = waitForGpu(attempt, 'all', recorder.gpuMark, limit)
      if (own) await own
      const split = recorder.read('settled')
      splits.push(split)
      if (!slowest || split.run > slowest.run) slowest = { recorder, run: split.run }
    } finally {
      recorder.close()
    }
  }

  const reduced = (measure: keyof Split): number => REDUCTIONS[reduce](splits.map((split) => split[measure]))
  const split = { wall: reduced('wall'), compile: reduced('compile'), run: reduced('run') }
  return {
    value,
    used: { limit, used: split.run },
    holds: attempt.settings.enforceBudgets ? split.run <= limit : undefined,
    describe: () => slowest!.recorder.describe(budget, split, samples > 1 ? ` (${reduce} of ${samples} samples)` : ''),
  }
}

export async function warmUp<T>(attempt: Attempt, fn: () => T): Promise<Precompiled<Awaited<T>>> {
  check('The argument of precompile()', fn, FUNCTION)
  const callSite = new CallSite()
  // Work that was queued earlier is run time, and must not hide in the span.
  const earlier = waitForGpu(attempt, 'all')
  if (earlier) await earlier
  async function warm(): Promise<T> {
    const mark = bus.gpuWork.mark()
    const result = await fn()
    await waitForGpu(attempt, 'all', mark, Infinity)
    return result
  }
  const details = { kind: 'warmup', label: fn.name || 'precompile' }
  const { value, spans } = await recordCompiles(() => runInSpan(details, warm, callSite))
  return { value: value as Awaited<T>, spans: spans.slice(1) }
}

// One function that a test hands over: judged against a budget, or run as a warm-up.
import type { BudgetReading } from '../../explain/messages.js'
import { record, runInSpan } from '../../toolkit/provider/spans.js'
import { REDUCTIONS } from '../../toolkit/timers/timer.js'
import { captureStack } from '../../util/call-site.js'
import { check, checkOptions, FUNCTION, isThenable, MS, oneOf, wholeNumber } from '../../util/check.js'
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

  attempt.context.cpu?.waits.watch()
  for (let call = 0; call < warmup; call++) await fn()
  const splits: BudgetReading[] = []
  let slowest: { recorder: BudgetRecorder; split: BudgetReading } | undefined
  let value: unknown
  while (splits.length < samples) {
    // Await only if there is GPU work, as a needless await would let a concurrent test run inside the sample.
    const earlier = waitForGpu(attempt, 'all')
    if (earlier) await earlier
    const recorder = new BudgetRecorder(attempt)
    try {
      value = fn()
      if (isThenable(value)) value = await value
      const own = waitForGpu(attempt, 'all', recorder.gpuMark, limit)
      if (own) await own
      const split = await recorder.finish()
      splits.push(split)
      if (!slowest || split.run > slowest.split.run) slowest = { recorder, split }
    } finally {
      recorder.close()
    }
  }

  const reduced = (read: (split: BudgetReading) => number): number => REDUCTIONS[reduce](splits.map(read))
  const [wall, compile, run] = [
    reduced((each) => each.wall),
    reduced((each) => each.compile),
    reduced((each) => each.run),
  ]
  // Each sample has its own CPU wait taken off before the samples are reduced to one.
  const split = {
    wall,
    compile,
    run,
    gpuWait: reduced((each) => each.gpuWait ?? 0),
    cpuWait: run - reduced((each) => each.run - (each.cpuWait ?? 0)),
    used: reduced((each) => each.used),
    heldBackBy: slowest!.split.heldBackBy,
  }
  const { used } = split
  if (used <= limit) attempt.noteHeld(split, limit)
  const how = samples > 1 ? ` (${reduce} of ${samples} samples)` : ''
  const describe = (): string[] => slowest!.recorder.describe(budget, split, how)
  return { value, used: { limit, used }, holds: used <= limit, isOfTime: true, describe }
}

export async function warmUp<T>(attempt: Attempt, fn: () => T): Promise<Precompiled<Awaited<T>>> {
  check('The argument of precompile()', fn, FUNCTION)
  const caller = captureStack()
  // Work that was queued earlier is run time, and must not hide in the span.
  const earlier = waitForGpu(attempt, 'all')
  if (earlier) await earlier
  async function warm(): Promise<T> {
    const mark = attempt.clock.gpuWork.mark()
    const result = await fn()
    await waitForGpu(attempt, 'all', mark, Infinity)
    return result
  }
  const details = { kind: 'warmup', label: fn.name || 'precompile' }
  const { value, spans } = await record(attempt.clock, () => runInSpan(attempt.clock, details, warm, caller))
  return { value: value as Awaited<T>, spans: spans.slice(1) }
}

// Measures one function: against a budget, for what it compiles, or as a warm-up.
import { bus } from '../clock/bus.js'
import { CallSite } from '../clock/call-site.js'
import { check, checkOptions, FUNCTION, isThenable, KIND, MS, oneOf, wholeNumber } from '../clock/check.js'
import { runInSpan } from '../clock/declare.js'
import { markGpuWork, settleCompiles } from '../clock/gpu-work.js'
import { checkKindIsWatched } from '../clock/kinds.js'
import { Gauge } from '../clock/ledger.js'
import { recordCompiles } from '../clock/listen.js'
import { mayBelongTo } from '../clock/owner.js'
import type { LiveSpan } from '../clock/span.js'
import { formatMs, plain, plural } from '../clock/text.js'
import type { Split, Timing } from '../protocol.js'
import { isNodesOwn } from '../sources/wasm.js'
import { REDUCTIONS } from '../timers/reductions.js'
import type { BudgetOptions, CompileExpectation, Precompiled } from './api.js'
import { describeLimit, describeVerdict, Lap, waitForGpu } from './budget.js'
import type { FileRun } from './file-run.js'
import type { Longest } from './longest.js'
import { listSpans, SHARED_NOTE } from './messages.js'
import type { TaskClock } from './task-clock.js'

/** Where a block runs. */
export interface Place {
  run: FileRun
  longest: Longest
  clock: TaskClock
}

export interface Outcome {
  /** Undefined where it is shown and not enforced. */
  holds: boolean | undefined
  /** Says why it holds or does not. */
  describe(): string[]
  /** If the assertion has failed, it could pass with a warm cache. */
  fewerCompilesWouldPass?: boolean
  value?: unknown
  used?: Timing['budget']
}

const BUDGET_OPTIONS = {
  warmup: wholeNumber(0),
  samples: wholeNumber(1),
  reduce: oneOf(['median', 'mean', 'min', 'max', 'sum']),
}

export async function judgeRunTime(
  { run, longest, clock }: Place,
  budget: number,
  fn: () => unknown,
  options: BudgetOptions = {},
): Promise<Outcome> {
  check('The budget of expectWithin()', budget, MS)
  check('What expectWithin() measures', fn, FUNCTION)
  checkOptions('expectWithin()', options, BUDGET_OPTIONS)
  const { warmup = 0, samples = 1, reduce = 'median' } = options
  const limit = budget * run.options.budgetScale

  for (let call = 0; call < warmup; call++) await fn()
  const splits: Split[] = []
  let slowest: { lap: Lap; run: number } | undefined
  let value: unknown
  while (splits.length < samples) {
    // No needless await: it would let a concurrent test run inside the lap.
    const earlier = waitForGpu(clock, 0)
    if (earlier) await earlier
    const lap = new Lap(clock)
    try {
      value = fn()
      if (isThenable(value)) value = await value
      const own = waitForGpu(clock, limit, lap.mark)
      if (own) await own
      const split = lap.read()
      splits.push(split)
      if (!slowest || split.run > slowest.run) slowest = { lap, run: split.run }
    } finally {
      lap.close()
    }
  }

  const reduced = (measure: keyof Split): number => REDUCTIONS[reduce](splits.map((split) => split[measure]))
  const split = { wall: reduced('wall'), compile: reduced('compile'), run: reduced('run') }
  return {
    value,
    used: { limit, used: split.run },
    holds: run.options.enforceBudgets ? split.run <= limit : undefined,
    describe: () =>
      describeVerdict(
        run,
        longest,
        { budget, limit, split, lap: slowest!.lap },
        samples > 1 ? ` (${reduce} of ${samples} samples)` : '',
      ),
  }
}

/** Calls `fn`, and gives the spans that it started and their compile time. */
async function watchCompiles(
  where: string,
  clock: TaskClock,
  fn: () => unknown,
  kind: string | undefined,
): Promise<{ spans: LiveSpan[]; ms: number }> {
  const wanted = (span: LiveSpan): boolean =>
    (kind === undefined ? span.kind !== 'transform' && span.kind !== 'warmup' : span.kind === kind) &&
    !isNodesOwn(span) &&
    mayBelongTo(span.owner, clock)
  const spans = new Set<LiveSpan>()
  const kinds = new Set<string>()
  const unsubscribe = bus.subscribe({
    onStart(span) {
      kinds.add(span.kind)
      if (wanted(span)) spans.add(span)
    },
  })
  const gauge = bus.ledger.watch(new Gauge((span) => spans.has(span)))
  try {
    const mark = markGpuWork()
    const read = bus.ledger.stretch(gauge)
    await fn()
    await waitForGpu(clock, 0, mark, settleCompiles)
    if (kind !== undefined) checkKindIsWatched(where, kind, kinds)
    return { spans: [...spans], ms: read().compile }
  } finally {
    unsubscribe()
    bus.ledger.unwatch(gauge)
  }
}

/** A declared span leaves its count to what compiled inside it only if that is among `spans` too. */
function compilesAmong(spans: LiveSpan[]): LiveSpan[] {
  const around = new Set(spans.filter((span) => span.counted || span.hasCountedInside).map(({ parentId }) => parentId))
  return spans.filter((span) => span.counted || (span.counting === 'leaf' && !around.has(span.id)))
}

function listWithNote(run: FileRun, heading: string, spans: LiveSpan[]): string[] {
  return [...listSpans(run, heading, spans), ...(spans.some(({ owner }) => owner?.shared) ? [SHARED_NOTE] : [])]
}

export async function judgeCompiles(
  { run, clock }: Place,
  fn: () => unknown,
  expectation: CompileExpectation = {},
): Promise<Outcome> {
  check('What toCompile() is expected of', fn, FUNCTION)
  checkOptions('toCompile()', expectation, { times: wholeNumber(0), atMost: wholeNumber(0), budget: MS, kind: KIND })
  const { times, atMost, budget, kind } = expectation
  const { spans, ms } = await watchCompiles('toCompile()', clock, fn, kind)
  const compiles = compilesAmong(spans)

  const terms: [words: string, holds: boolean][] = []
  if (times !== undefined) terms.push([`exactly ${plural(times, 'time')}`, compiles.length === times])
  if (atMost !== undefined) terms.push([`at most ${plural(atMost, 'time')}`, compiles.length <= atMost])
  if (budget !== undefined) {
    terms.push([
      `within a budget of ${describeLimit(run, budget)}`,
      ms <= budget * run.options.budgetScale || !run.options.enforceBudgets,
    ])
  }
  const holds = terms.length ? terms.every(([, term]) => term) : compiles.length > 0
  const wanted = [
    holds ? 'not to compile' : 'to compile',
    kind && plain(kind),
    terms.map(([words]) => words).join(' and '),
  ]
    .filter(Boolean)
    .join(' ')
  const hasCeiling = atMost !== undefined || budget !== undefined
  const tooFew = compiles.length < (times ?? (hasCeiling ? 0 : 1))
  return {
    holds: holds && budget !== undefined && !run.options.enforceBudgets ? undefined : holds,
    fewerCompilesWouldPass: holds ? compiles.length > 0 && !hasCeiling : !tooFew,
    describe: () => [
      `Expected the function ${wanted}, but it made ${plural(compiles.length, 'compile')} in ${formatMs(ms)}.`,
      ...listWithNote(run, 'Compiles', compiles),
    ],
  }
}

export async function judgeRecompiles(
  { run, clock }: Place,
  fn: () => unknown,
  options: { kind?: string } = {},
): Promise<Outcome> {
  check('What toRecompile() is expected of', fn, FUNCTION)
  checkOptions('toRecompile()', options, { kind: KIND })
  const { spans } = await watchCompiles('toRecompile()', clock, fn, options.kind)
  const recompiles = spans.filter(({ first, counting }) => first && counting !== 'never')
  const holds = recompiles.length > 0
  return {
    holds,
    fewerCompilesWouldPass: holds,
    describe: () => [
      `Expected the function ${holds ? 'not ' : ''}to recompile, but it made ${plural(recompiles.length, 'recompile')}.`,
      ...(holds ? listWithNote(run, 'Recompiles', recompiles) : listWithNote(run, 'Compiles', compilesAmong(spans))),
    ],
  }
}

export async function warmUp<T>(clock: TaskClock, fn: () => T): Promise<Precompiled<Awaited<T>>> {
  check('The argument of precompile()', fn, FUNCTION)
  const callSite = new CallSite()
  // Work that was queued earlier is run time, and must not hide in the span.
  const earlier = waitForGpu(clock, 0)
  if (earlier) await earlier
  const { value, spans } = await recordCompiles(() =>
    runInSpan(
      { kind: 'warmup', label: fn.name || 'precompile' },
      async () => {
        const mark = markGpuWork()
        const result = await fn()
        await waitForGpu(clock, Infinity, mark)
        return result
      },
      callSite,
    ),
  )
  return { value: value as Awaited<T>, spans: spans.slice(1) }
}

// The matchers that judge what a function compiles.
import { isAsserted, isAssertedByDefault } from '../../clock/kinds.js'
import { mayBelongTo } from '../../clock/owner.js'
import { Recorder } from '../../clock/recorder.js'
import { isCounted, isRecompile, type LiveSpan, type SpanSnapshot } from '../../clock/span.js'
import { childName, workerName } from '../../cpu/counts.js'
import { describeLimit, listSpans, noteIfShared } from '../../explain/messages.js'
import type { Period } from '../../protocol.js'
import { seenSince, type Sighting } from '../../sources/sightings.js'
import { check, checkOptions, FUNCTION, KIND, MS, PREFIX, wholeNumber } from '../../util/check.js'
import { formatMs, formatMsAgainst, plain, plural } from '../../util/format.js'
import { checkHooksAreOn } from '../../util/guard.js'
import { annotate } from '../../vitest/runner.js'
import type { Attempt } from '../attempt.js'
import type { CompileExpectation } from '../public-api.js'
import { checkKindIsWatched } from './kind-check.js'
import { type Outcome, waitForGpu } from './run-time.js'

type KindFilter = Pick<CompileExpectation, 'kind'>

/**
 * Annotates the test if a child process or Worker was at work whose compiles the plugin cannot see. A check must not
 * pass in silence for that reason.
 */
async function sayWhatIsUnseen(where: string, attempt: Attempt, period: Period): Promise<void> {
  const { cpu, seesWorkers } = attempt.context
  cpu?.tick()
  const helpers = cpu?.helpersAtWork(period) ?? []
  const wasAtWork = (sign: Sighting, name: string): boolean =>
    seenSince(sign, period.from) || helpers.some((helper) => helper.startsWith(name))
  const unseen = [
    wasAtWork('child process', childName('')) && 'a child process',
    !seesWorkers && wasAtWork('worker', workerName('')) && 'a Worker',
  ]
  const named = unseen.filter(Boolean).join(' or ')
  if (named) await annotate(attempt.task, `${PREFIX} ${where} cannot see what ${named} compiles, and one was at work.`)
}

/** Calls `fn`, and gives the spans that it started and their compile time. */
async function watchCompiles(where: string, attempt: Attempt, fn: () => unknown, kind?: string) {
  const kinds = new Set<string>()
  function lists(span: LiveSpan): boolean {
    kinds.add(span.kind)
    return isAsserted(span, kind) && mayBelongTo(span.owner, attempt)
  }
  const recorder = new Recorder(attempt.clock, { lists, credits: 'listed' })
  try {
    await fn()
    await waitForGpu(attempt, 'compiles', recorder.gpuMark)
    checkHooksAreOn(where, (seen) => (kind === undefined ? isAssertedByDefault(seen) : seen === kind))
    if (kind !== undefined) checkKindIsWatched(attempt.clock, where, kind, kinds)
    const { wall, compile } = recorder.stretch.settle()
    const spans = Array.from(recorder.listed, (span) => attempt.clock.snapshot(span))
    await sayWhatIsUnseen(where, attempt, { from: recorder.start, to: recorder.start + wall })
    // Late evidence may bring spans that ended before `fn` was called.
    return { ms: compile, spans: spans.filter(({ end = Infinity }) => end >= recorder.start) }
  } finally {
    recorder.close()
  }
}

/**
 * The spans that count as compiles. A declared span leaves its count to what compiled inside it only if that is among
 * `spans` too.
 */
function compilesAmong(spans: SpanSnapshot[]): SpanSnapshot[] {
  const around = new Set(
    spans.filter((span) => isCounted(span) || span.hasCountedInside).map(({ parentId }) => parentId),
  )
  return spans.filter(
    (span) => isCounted(span) || span.inWorker?.isModule || (span.counting === 'leaf' && !around.has(span.id)),
  )
}

function listWithNote(attempt: Attempt, heading: string, spans: SpanSnapshot[]): string[] {
  return [...listSpans(attempt.settings, heading, spans), ...noteIfShared(spans)]
}

/** Gives each compile its share of the time, so that the list adds up to `total`. */
function listShares({ settings }: Attempt, compiles: SpanSnapshot[], total: number): string[] {
  const lines = listSpans(settings, 'Compiles', compiles, ({ ms }) => ms)
  const rest = compiles.reduce((left, { ms }) => left - ms, total)
  if (lines.length && rest >= 1) lines.push(`  - steps, such as shader modules and first draws: ${formatMs(rest)}`)
  return [...lines, ...noteIfShared(compiles)]
}

export async function judgeCompiles(
  attempt: Attempt,
  fn: () => unknown,
  expectation: CompileExpectation = {},
): Promise<Outcome> {
  check('What toCompile() is expected of', fn, FUNCTION)
  checkOptions('toCompile()', expectation, { times: wholeNumber(0), atMost: wholeNumber(0), budget: MS, kind: KIND })
  const { times, atMost, budget, kind } = expectation
  const { spans, ms } = await watchCompiles('toCompile()', attempt, fn, kind)
  const compiles = compilesAmong(spans)

  const terms: [words: string, holds: boolean][] = []
  if (times !== undefined) terms.push([`exactly ${plural(times, 'time')}`, compiles.length === times])
  if (atMost !== undefined) terms.push([`at most ${plural(atMost, 'time')}`, compiles.length <= atMost])
  const countsHold = terms.every(([, term]) => term)
  const limit = (budget ?? Infinity) * attempt.settings.budgetScale
  if (budget !== undefined) {
    terms.push([`within a budget of ${describeLimit(attempt.settings, budget)}`, ms <= limit])
  }
  const holds = terms.length ? terms.every(([, term]) => term) : compiles.length > 0
  const phrases = [`${holds ? 'not ' : ''}to compile`, kind && plain(kind), terms.map(([words]) => words).join(' and ')]
  const wanted = phrases.filter(Boolean).join(' ')
  const hasCeiling = atMost !== undefined || budget !== undefined
  const tooFew = compiles.length < (times ?? (hasCeiling ? 0 : 1))
  return {
    holds,
    isOfTime: budget !== undefined && countsHold,
    fewerCompilesWouldPass: holds ? compiles.length > 0 && !hasCeiling : !tooFew,
    describe: () => [
      `Expected the function ${wanted}, but it made ${plural(compiles.length, 'compile')} in ${formatMsAgainst(ms, limit)}.`,
      ...listShares(attempt, compiles, ms),
    ],
  }
}

export async function judgeRecompiles(attempt: Attempt, fn: () => unknown, filter: KindFilter = {}): Promise<Outcome> {
  check('What toRecompile() is expected of', fn, FUNCTION)
  checkOptions('toRecompile()', filter, { kind: KIND })
  const { spans } = await watchCompiles('toRecompile()', attempt, fn, filter.kind)
  const recompiles = spans.filter(isRecompile)
  const holds = recompiles.length > 0
  return {
    holds,
    fewerCompilesWouldPass: holds,
    describe: () => [
      `Expected the function ${holds ? 'not ' : ''}to recompile, but it made ${plural(recompiles.length, 'recompile')}.`,
      ...(holds
        ? listWithNote(attempt, 'Recompiles', recompiles)
        : listWithNote(attempt, 'Compiles', compilesAmong(spans))),
    ],
  }
}

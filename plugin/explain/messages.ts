// The lines that explain a failure. Each starts with a dash, so that no label can pass for a stack frame.
import type { DeadlineResult } from '../clock/deadline.js'
import type { Owner } from '../clock/owner.js'
import { durationOf, type SpanSnapshot } from '../clock/span.js'
import type { WorkerContext } from '../context.js'
import { LEAST_WAIT } from '../timeline/readings.js'
import type { Period, Site, WaitedSplit, WorkerSettings } from '../protocol.js'
import { PREFIX } from '../util/check.js'
import { brief, formatMs, formatMsAgainst, formatSite, plain, relativeSite } from '../util/format.js'
import { now } from '../util/realm.js'
import { Diagnosis } from './cause.js'

/** The most spans in one list: about a screenful. */
const MOST_LISTED = 20

const SHARED_NOTE =
  '- Some compiles are "shared": several tests were running, or one that had timed out, and there is no telling which ' +
  'started them. A budget credits them only while they block the thread. Take `concurrent` off this test.'

function describeSpan({ root }: WorkerSettings, span: SpanSnapshot, ms: number): string {
  const { label, kind, owner, end, callSite, first } = span
  const at = (site: Site | undefined): string | undefined =>
    site && ` at ${plain(formatSite(relativeSite(root, site)))}`
  const notes = [brief(kind), owner?.shared && 'shared', end === undefined && 'still open'].filter(Boolean).join(', ')
  const line = `${brief(label)} (${notes}) ${formatMs(ms)}${at(callSite?.site) ?? ''}`
  return first ? `${line}; first compiled${at(first.callSite?.site) ?? ' earlier in this file'}` : line
}

export function listSpans(
  settings: WorkerSettings,
  heading: string,
  spans: readonly SpanSnapshot[],
  timeOf = (span: SpanSnapshot): number => durationOf(span, now()),
): string[] {
  if (!spans.length) return []
  const lines = spans.slice(0, MOST_LISTED).map((span) => `  - ${describeSpan(settings, span, timeOf(span))}`)
  if (spans.length > MOST_LISTED) lines.push(`  - and ${spans.length - MOST_LISTED} more`)
  return [`- ${heading}:`, ...lines]
}

/** A span of under 1 ms explains no slowness, and nor does Node's own Wasm. */
function listLongest(settings: WorkerSettings, longest: SpanSnapshot[]): string[] {
  const spans = longest.filter((span) => durationOf(span, 0) >= 1 && !span.callSite?.fromNode)
  return listSpans(settings, 'Longest compiles', spans)
}

export function noteIfShared(spans: readonly SpanSnapshot[]): string[] {
  return spans.some(({ owner }) => owner?.shared) ? [SHARED_NOTE] : []
}

export function describeLimit({ budgetScale }: WorkerSettings, budget: number): string {
  const limit = `${Number((budget * budgetScale).toFixed(3))}ms`
  return budgetScale === 1 ? limit : `${limit} (${budget}ms × budgetScale ${budgetScale})`
}

/** What follows the first line of a timeout's error. */
export function describeExpiry(
  { settings, clock }: WorkerContext,
  result: DeadlineResult,
  diagnosis: Diagnosis,
): () => string[] {
  const { overrun, start, wall, compile, run } = result
  const open = clock.openSpans()
  const compiles = [
    `- Run time ${formatMs(run)}; compile time ${formatMs(compile)}, which the timeout leaves out; ${formatMs(wall)} in all.`,
    ...listSpans(settings, 'Compiles still open', open),
    ...(overrun === 'compile' && open.length ? [] : listLongest(settings, clock.file!.longest.since(start))),
  ]
  const { hints } = diagnosis
  return () => {
    if (overrun === 'compile') {
      return [
        ...compiles,
        ...hints,
        "If the compile is only slow, raise compileTimeout in the test's meta or in compileClock().",
      ]
    }
    const { lines } = diagnosis
    return [...lines, ...(compiles.length > 1 || compile > wall / 10 || !lines.length ? compiles : []), ...hints]
  }
}

/** The note for a test that has failed by itself, maybe on a stopwatch or a deadline of its own. */
export function describeOwnClock({ wall, compile, cpuWait = 0 }: WaitedSplit): string {
  const parts = [
    compile >= 1 && `${formatMs(compile)} was compile time`,
    cpuWait && `${formatMs(cpuWait)} was spent waiting for a CPU`,
  ]
  return (
    `${PREFIX} Of this test's ${formatMs(wall)}, ${parts.filter(Boolean).join(' and ')}. ` +
    'A limit that the test checks by itself counts that time, and expectWithin() does not.'
  )
}

export interface BudgetReading extends WaitedSplit {
  /** The run time by the strict reading. */
  used: number
  /** What kept the most of `cpuWait` from being excused. */
  heldBackBy?: string
}

function describeUnexcused({ run, cpuWait = 0, used, heldBackBy }: BudgetReading): string[] {
  const unexcused = cpuWait - (run - used)
  if (unexcused < LEAST_WAIT.ms) return []
  const why = heldBackBy
    ? `because of ${heldBackBy}, which may take as long on an idle machine`
    : 'as it was not that of the busiest thread'
  return [
    `- The budget could not excuse ${formatMs(unexcused)} of the ${formatMs(cpuWait)} spent waiting for a CPU, ${why}.`,
  ]
}

export interface BudgetRun {
  owner: Owner
  period: Period
  /** The budget in ms, before `budgetScale` is applied. */
  budget: number
  split: BudgetReading
  /** How several samples became `split`. */
  how: string
  longest: SpanSnapshot[]
  /** The rendered tree of the timer scopes, if there were any. */
  tree: string | undefined
}

export function describeBudget(
  context: WorkerContext,
  { owner, period, budget, split, how, longest, tree }: BudgetRun,
): { lines: string[]; wasBusy: boolean } {
  const { settings, clock } = context
  const unexcused = settings.excuseCpuWait ? describeUnexcused(split) : []
  const diagnosis = new Diagnosis({ context, owner, period, split, limit: 'budget', wasStopped: false })
  const time = split.used
  const limit = budget * settings.budgetScale
  const verb = time > limit ? 'is over' : 'was expected to be over, but is within'
  const lines = [
    `Run time ${formatMsAgainst(time, limit)}${how} ${verb} the budget of ${describeLimit(settings, budget)}. Compile time left out: ${formatMs(split.compile)}.`,
    ...(unexcused.length ? [...diagnosis.causeLines, ...unexcused] : diagnosis.lines),
    ...listLongest(settings, longest),
    ...noteIfShared([...longest, ...clock.openSpans()]),
    ...diagnosis.hints,
    ...(tree ? ['- Where the time went:', tree] : []),
  ]
  return { lines, wasBusy: diagnosis.wasBusy }
}

const ownErrors = new WeakSet<object>()

export function isOwnError(error: object): boolean {
  return ownErrors.has(error)
}

/** An error whose stack is that of `origin`, from the first frame outside this package. */
export function errorAt(origin: Error | undefined, lines: string[]): Error {
  const error = new Error(lines.join('\n'))
  ownErrors.add(error)
  const frames = (origin?.stack ?? '').split('\n').filter((line) => /:\d+:\d+\)?$/.test(line))
  const own = /[^\s(@]*[\\/]dist[\\/](?=[^\\/]*$)/.exec(frames[0] ?? '')?.[0]
  if (frames.length) {
    error.stack = [`Error: ${error.message}`, ...frames.filter((frame) => !own || !frame.includes(own))].join('\n')
  }
  return error
}

// The lines that explain a failure. Each starts with a dash, so that no label can pass for a stack frame.
import { bus } from '../clock/bus.js'
import { judgedTime } from '../clock/cpu-wait/judged.js'
import type { DeadlineResult } from '../clock/deadline.js'
import { durationOf, type SpanSnapshot } from '../clock/span.js'
import { now } from '../platform/realm.js'
import type { Site, WaitedSplit, WorkerSettings } from '../protocol.js'
import { seenSince, type Sign } from '../sources/sightings.js'
import { reportsLazyWasm } from '../sources/v8/source.js'
import { Number, Object } from '../text/builtins.js'
import { brief, formatMs, formatSite, plain, relativeSite } from '../text/format.js'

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

/** A span of under 1 ms explains no slowness. */
function listLongest(settings: WorkerSettings, longest: SpanSnapshot[]): string[] {
  const spans = longest.filter((span) => durationOf(span, 0) >= 1)
  return listSpans(settings, 'Longest compiles', spans)
}

export function noteIfShared(spans: readonly SpanSnapshot[]): string[] {
  return spans.some(({ owner }) => owner?.shared) ? [SHARED_NOTE] : []
}

function describeCpuWait({ cpuWait, run, wall }: WaitedSplit, limit: 'timeout' | 'budget', excused = true): string[] {
  if (!cpuWait) {
    return bus.ledger.cpu?.hadNoIdleCore({ from: now() - wall, to: now() }) ? ['- The machine had no idle core.'] : []
  }
  const effect = excused
    ? `The ${limit} leaves that out too, and judged ${formatMs(run - cpuWait)}.`
    : 'That counts, as excuseCpuWait is off.'
  return [
    `- The machine was busy: of ${formatMs(run)} of run time, ${formatMs(cpuWait)} was spent waiting for a CPU. ${effect}`,
  ]
}

export function describeLimit({ budgetScale }: WorkerSettings, budget: number): string {
  const limit = `${Number((budget * budgetScale).toFixed(3))}ms`
  return budgetScale === 1 ? limit : `${limit} (${budget}ms × budgetScale ${budgetScale})`
}

/** What may have compiled unseen since `time`, and what to do about it. */
function hints({ eager, pool }: WorkerSettings, time: number): string[] {
  const warmUpLine = (name: string): string => `To take that off the clock: await precompile(() => ${name}()).`
  const lazyWasm =
    eager === true || reportsLazyWasm()
      ? ''
      : ' So does compiling each function at its first use, unless you set `eager: true`.'
  const advice: Record<Sign, string | false> = {
    'child process': `A child process was started, and its start-up counts as run time. ${warmUpLine('startTheProcess')}`,
    'worker': `A Worker was started, and what it loads and compiles counts as run time. ${warmUpLine('startTheWorker')}`,
    'wasm': `A Wasm module was loaded, and the work of starting it up counts as run time. ${warmUpLine('startTheModule')}${lazyWasm}`,
    'no primer': `A program had its first draw, which no primer could precede, so a part of its compile counts as run time. ${warmUpLine('drawOnce')}`,
    'first use':
      'A new pipeline or program had its first use. Drivers compile lazily then, which counts as run time: set `eager: true`, or warm it up in precompile().',
    'dawn under fake timers':
      'Dawn was used under fake timers, which hold back its promises: leave setImmediate out of vi.useFakeTimers({ toFake }).',
    'lavapipe busy':
      'On lavapipe a compile waits for running kernels, so one that met a busy queue counted as run time: await the queue first.',
    'dawn':
      /threads/i.test(pool) &&
      `Dawn ran in the ${pool} pool, where a compile left pending can abort the process: set pool: 'forks'.`,
  }
  return Object.entries(advice).flatMap(([sign, text]) => (text && seenSince(sign as Sign, time) ? [`- ${text}`] : []))
}

export function describeExpiry(settings: WorkerSettings, result: DeadlineResult): string[] {
  const { overrun, start, wall, compile, run } = result
  const open = bus.openSpans()
  return [
    `- Run time ${formatMs(run)}; compile time ${formatMs(compile)}, which the timeout leaves out; ${formatMs(wall)} in all.`,
    ...describeCpuWait(result, 'timeout'),
    ...listSpans(settings, 'Compiles still open', open),
    ...(overrun === 'compile' && open.length ? [] : listLongest(settings, bus.longest!.since(start))),
    ...hints(settings, start),
    ...(overrun === 'compile'
      ? ["If the compile is only slow, raise compileTimeout in the test's meta or in compileClock()."]
      : []),
  ]
}

export interface BudgetRun {
  start: number
  /** Not yet scaled. */
  budget: number
  split: WaitedSplit
  /** How several samples became `split`. */
  how: string
  longest: SpanSnapshot[]
  /** That of the timer scopes, if there were any. */
  tree: string | undefined
}

export function describeBudget(
  settings: WorkerSettings,
  { start, budget, split, how, longest, tree }: BudgetRun,
): string[] {
  const time = judgedTime(split, settings.excuseCpuWait)
  const verb = time > budget * settings.budgetScale ? 'is over' : 'was expected to be over, but is within'
  return [
    `Run time ${formatMs(time)}${how} ${verb} the budget of ${describeLimit(settings, budget)}. Compile time left out: ${formatMs(split.compile)}.`,
    ...describeCpuWait(split, 'budget', settings.excuseCpuWait),
    ...listLongest(settings, longest),
    ...noteIfShared([...longest, ...bus.openSpans()]),
    ...hints(settings, start),
    ...(tree ? ['- Where the time went:', tree] : []),
  ]
}

// What the reports point out, as a pure function of the report. The outputs only render it.
import { rulesOf } from '../clock/kinds.js'
import { type Budget, lessCpuWait, type Site, type TaskDetail, type Timing } from '../protocol.js'
import { formatLine, plain } from '../util/format.js'
import { sumOf } from '../util/numbers.js'
import type { BaselineStatus, Comparison, FileReport, Report, TaskReport } from './model.js'
import { adviseTimeout, type Candidate, isTimeout, type TimeoutAdvice } from './timeout-advice.js'

/** The least wait for a CPU, in ms and as a share of the tests' run time, that is called an overload. */
const OVERLOAD = { ms: 100, share: 0.2 }
/** The fewest compiles of a GPU kind from which the report concludes that their time went unseen. */
const MANY = 10
/** In ms. No driver builds a pipeline or program in less. */
const QUICKEST_COMPILE = 0.5
export const TIGHT_BUDGET = 0.8
/**
 * In ms. Node's own Wasm and the look-up of an external module add compile time but no count, so such time is not shown
 * below this. The same floor applies to GPU wait.
 */
const BACKGROUND_NOISE = 100

export interface Group {
  label: string
  count: number
  ms: number
  site?: Site
  /** `files` has the ids of the test files that made these compiles, and `from` the line in each that led to `site`. */
  files: string[]
  from: string[]
  recompiles: number
  /** The source text, with `keepSources`. */
  source?: string
}

/** A span, or a group of omitted ones. */
interface Cost extends Pick<Group, 'label' | 'count' | 'ms' | 'site' | 'source'> {
  kind: string
  file: FileReport
  testSite?: Site
  fingerprint?: string
  recompile?: true
}

/** A test, or a suite or file that stands for its hooks. */
export interface TimedTask {
  title: string
  timing: Timing
  savedFromTimeout?: number
  savedFromLoad?: true
}

/** Each list has the worst first. */
export interface Findings {
  tests: { passed: number; failed: number; skipped: number }
  /** Files, suites and errors outside any test come first. */
  failures: { title: string; error: string; site?: Site; isTest: boolean }[]
  failedFiles: number
  interrupted: boolean
  /** The totals of the run. `run` leaves out the loading of the files, as Vitest's time for the tests does. */
  total: { compile: number; run: number; count: number; compiledOnImport: number }
  /** Whether anything compiled besides the routine transforms that any suite has. */
  hasCompiled: boolean
  kinds: { kind: string; ms: number; count: number }[]
  /** The GPU kinds with many compiles and almost no time. */
  unseen: Findings['kinds']
  adapters: string[]
  /** The tests that compiled or have a budget, in their order. */
  notable: TimedTask[]
  byCompileTime: TimedTask[]
  costliest: Group[]
  recompiles: Group[]
  /** The sources that more than one file compiled. Each group's `count` is the number of files. */
  inSeveralFiles: Group[]
  savedFromTimeout: TimedTask[]
  /** Set if the tests spent much of their run time waiting for a CPU. */
  overload?: { cpuWait: number; run: number }
  savedFromLoad: TimedTask[]
  tightBudgets: { title: string; budget: Budget; of: 'run' | 'compile' }[]
  /** The breaches that were not enforced. */
  warnings: { title: string; text: string }[]
  slowest: TimedTask[]
  timeouts: TimeoutAdvice[]
  baseline: Comparison | undefined
  baselineStatus: BaselineStatus | undefined
  omittedSpans: number
}

export function compiled({ count, compile, byKind }: Timing): boolean {
  return count > 0 || compile >= BACKGROUND_NOISE || Object.keys(byKind).some((kind) => !rulesOf(kind).routine)
}

export function isWorthShowing(timing: Timing | undefined): timing is Timing {
  return (
    timing !== undefined &&
    (compiled(timing) || timing.budget !== undefined || (timing.gpuWait ?? 0) >= BACKGROUND_NOISE)
  )
}

export const countOmitted = ({ omitted }: TaskDetail): number => sumOf(omitted, ({ spans }) => spans)

function costsOfTask({ spans, omitted }: TaskDetail, file: FileReport): Cost[] {
  const kept = spans.map((span) => ({
    ...span,
    file,
    count: Number(span.counted),
    source: file.sources?.[span.fingerprint ?? ''],
  }))
  const rest = omitted.map(({ label, ...group }) => {
    // An omitted group may have no site. If the kept spans with its label all share one site, the group is given that
    // one.
    const [like, ...others] = kept.filter((span) => span.kind === group.kind && span.label === label)
    const site = others.every((span) => span.site?.file === like?.site?.file && span.site?.line === like?.site?.line)
      ? like?.site
      : undefined
    return { ...group, file, label: label ?? `other ${group.kind} compiles`, site: group.site ?? site }
  })
  return [...kept, ...rest]
}

function groupBy(costs: Cost[], keyOf: (cost: Cost) => unknown[]): Cost[][] {
  const groups = new Map<string, Cost[]>()
  for (const cost of costs) {
    const key = JSON.stringify(keyOf(cost))
    if (!groups.get(key)?.push(cost)) groups.set(key, [cost])
  }
  return [...groups.values()]
}

function addUp(costs: Cost[]): Group {
  const first = costs[0]!
  const site = costs.every((cost) => formatLine(cost.site) === formatLine(first.site)) ? first.site : undefined
  const byFile = groupBy(costs, ({ file }) => [file.id])
  function callerIn(inFile: Cost[]): string[] {
    const { file, site: ownSite, testSite } = inFile.find((cost) => cost.testSite) ?? inFile[0]!
    if (testSite) return [formatLine(testSite)]
    if (ownSite?.file === file.file) return site ? [] : [formatLine(ownSite)]
    return byFile.length > 1 ? [plain(file.file)] : []
  }
  return {
    label: first.label,
    site,
    source: first.source,
    files: byFile.map(([cost]) => cost!.file.id),
    from: [...new Set(byFile.flatMap(callerIn))],
    count: sumOf(costs, ({ count }) => count),
    recompiles: sumOf(costs, ({ count, recompile }) => (recompile ? count : 0)),
    ms: sumOf(costs, ({ ms }) => ms),
  }
}

const byTime = (groups: Group[]): Group[] => groups.toSorted((a, b) => b.ms - a.ms)

function costliest(costs: Cost[]): Group[] {
  return byTime(groupBy(costs, ({ kind, label, site }) => [kind, label, site?.file, site?.line]).map(addUp))
}

/** Different sources under one label each get the start of their fingerprint after it. */
function tellSourcesApart(costs: Cost[]): Cost[] {
  return groupBy(costs, ({ kind, label }) => [kind, label]).flatMap((same) => {
    if (new Set(same.flatMap(({ fingerprint }) => fingerprint ?? [])).size < 2) return same
    return same.map((cost) =>
      cost.fingerprint ? { ...cost, label: `${cost.label} #${cost.fingerprint.slice(0, 6)}` } : cost,
    )
  })
}

function inSeveralFiles(costs: Cost[]): Group[] {
  const sources = groupBy(
    costs.filter((cost) => cost.fingerprint && !cost.recompile),
    ({ kind, fingerprint }) => [kind, fingerprint],
  )
  return byTime(
    sources
      .map((same) => ({ ...addUp(same), count: new Set(same.map(({ file }) => file.file)).size }))
      .filter(({ count }) => count > 1),
  )
}

function timed(tasks: (TaskReport | FileReport)[], suffix = ''): TimedTask[] {
  return tasks.flatMap(({ id, timing, savedFromTimeout, savedFromLoad }) =>
    timing ? [{ title: id + suffix, timing, savedFromTimeout, savedFromLoad }] : [],
  )
}

export const shareOf = (budget: Budget | undefined): number =>
  budget ? budget.used / (budget.limit || Number.MIN_VALUE) : 0

function tightBudgets(tests: TimedTask[]): Findings['tightBudgets'] {
  const budgets = tests.flatMap(({ title, timing: { budget, compileBudget } }) => [
    ...(budget ? [{ title, budget, of: 'run' as const }] : []),
    ...(compileBudget ? [{ title, budget: compileBudget, of: 'compile' as const }] : []),
  ])
  const isTight = ({ budget }: { budget: Budget }): boolean => shareOf(budget) > TIGHT_BUDGET && shareOf(budget) <= 1
  return budgets.filter(isTight).toSorted((a, b) => shareOf(b.budget) - shareOf(a.budget))
}

function adviseTimeouts({ files, interrupted }: Report): TimeoutAdvice[] {
  const tasksOf = (file: FileReport): (FileReport | TaskReport)[] => [file, ...file.suites, ...file.tests]
  // No advice is given after a timeout or an interruption, as nobody knows how long the unfinished task would have
  // taken.
  if (interrupted || files.flatMap(tasksOf).some(({ error }) => isTimeout(error))) return []
  const tests = files.flatMap(({ tests: own, testTimeout }) =>
    own.flatMap(({ id, state, timing, timeout }): Candidate[] => {
      const limit = timeout === undefined ? testTimeout || Infinity : undefined
      return timing && state !== 'skipped' ? [{ title: id, ms: lessCpuWait(timing), limit }] : []
    }),
  )
  const hooks = files.flatMap((file) =>
    tasksOf(file).flatMap(({ id, slowestHook: hook }): Candidate[] =>
      hook ? [{ title: id, ms: hook.ms, limit: hook.timeout === file.hookTimeout ? hook.timeout : undefined }] : [],
    ),
  )
  return [adviseTimeout('testTimeout', tests), adviseTimeout('hookTimeout', hooks)].flatMap((advice) => advice ?? [])
}

function failuresIn({ files, unhandledErrors = [] }: Report): Findings['failures'] {
  // A file whose worker died has no error of its own.
  const hasDied = ({ state, startTime }: FileReport): boolean => state === 'pending' && startTime === undefined
  const outsideTests = files.flatMap((file) => [
    { ...file, error: file.error ?? (hasDied(file) ? 'It did not finish.' : undefined) },
    ...file.suites,
  ])
  const tests = files.flatMap((file) => file.tests).filter(({ state }) => state === 'failed')
  return [
    ...outsideTests.flatMap(({ id, error, errorSite }) =>
      error === undefined ? [] : [{ title: id, error, site: errorSite, isTest: false }],
    ),
    ...unhandledErrors.map((error) => ({ title: 'Unhandled error', error, isTest: false })),
    ...tests.map(({ id, error = '', errorSite }) => ({ title: id, error, site: errorSite, isTest: true })),
  ]
}

export function analyse(report: Report): Findings {
  const { files, total, adapters, baseline, baselineStatus, interrupted = false } = report
  const allTests = files.flatMap((file) => file.tests)
  const tests = timed(allTests)
  const hooks = timed(
    files.flatMap((file) => [file, ...file.suites]),
    ' (hook)',
  )
  const details = files.flatMap((file) => [file, ...file.suites, ...file.tests].map((task) => ({ task, file })))
  const costs = tellSourcesApart(details.flatMap(({ task, file }) => costsOfTask(task, file)))
  const cpuWait = sumOf(tests, ({ timing }) => timing.cpuWait ?? 0)
  const run = sumOf(tests, ({ timing }) => timing.run)
  const notFailed = timed(allTests.filter(({ state }) => state !== 'failed'))
  const slowest = tests.toSorted((a, b) => b.timing.run - a.timing.run)
  const kinds = Object.entries(total.byKind).map(([kind, figures]) => ({ kind, ...figures }))
  const countOf = (wanted: string): number => allTests.filter(({ state }) => state === wanted).length
  return {
    tests: { passed: countOf('passed'), failed: countOf('failed'), skipped: countOf('skipped') },
    failures: failuresIn(report),
    failedFiles: files.filter(({ state }) => state === 'failed').length,
    interrupted,
    total: {
      compile: total.compile,
      run: Math.max(0, total.run - sumOf(files, ({ loading }) => loading?.run ?? 0)),
      count: total.count,
      compiledOnImport: sumOf(files, ({ loading }) => loading?.compile ?? 0),
    },
    hasCompiled: files.some((file) => [file, ...file.tests].some(({ timing }) => timing && compiled(timing))),
    kinds: kinds.toSorted((a, b) => b.ms - a.ms),
    unseen: kinds.filter(
      ({ kind, ms, count }) => rulesOf(kind).onGpu && count >= MANY && ms < count * QUICKEST_COMPILE,
    ),
    adapters,
    notable: tests.filter(({ timing }) => isWorthShowing(timing)),
    byCompileTime: tests
      .filter(({ timing }) => compiled(timing))
      .toSorted((a, b) => b.timing.compile - a.timing.compile),
    costliest: costliest(costs),
    recompiles: costliest(costs.filter(({ recompile }) => recompile)),
    inSeveralFiles: inSeveralFiles(costs),
    savedFromTimeout: [...tests, ...hooks].filter((task) => task.savedFromTimeout !== undefined && !task.savedFromLoad),
    overload: cpuWait >= Math.max(OVERLOAD.ms, OVERLOAD.share * run) ? { cpuWait, run } : undefined,
    savedFromLoad: [...notFailed, ...hooks]
      .filter(({ savedFromLoad }) => savedFromLoad)
      .toSorted((a, b) => b.timing.cpuWait! - a.timing.cpuWait!),
    tightBudgets: tightBudgets(notFailed),
    warnings: details.flatMap(({ task }) => (task.warnings ?? []).map((text) => ({ title: task.id, text }))),
    slowest,
    timeouts: adviseTimeouts(report),
    baseline,
    baselineStatus,
    omittedSpans: sumOf(details, ({ task }) => countOmitted(task)),
  }
}

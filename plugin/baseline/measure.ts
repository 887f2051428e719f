import type { TestModule } from 'vitest/node'
import { type Explanation, gpuWaitLessCpuWait, lessCpuWait, type Measured, type Tally } from '../protocol.js'
import { detailOf, fileReport, indexesOf, type TaskReport } from '../report/model.js'
import { sumOf } from '../util/numbers.js'
import { labelsOf } from './labels.js'

/** The condition of times that were taken with coverage on. */
export const COVERAGE = 'coverage'

export const gpusOf = (conditions: string[]): string[] => conditions.filter((each) => each !== COVERAGE)

/** A test file in one run of Vitest, as the baseline sees it. */
export interface FileRun {
  id: string
  first: Measured
  /** The further runs of the file. In each the file ran alone, in a fresh worker or page. */
  reruns: Measured[]
  /** Whether another file may have paid for this one's compiles in the first run, as under `isolate: false`. */
  warmStart: boolean
  /** The names of all its tests in their order, whether they ran or not. Undefined if the file did not load. */
  names: string[] | undefined
  /** The entries of `names` that end in a number only because an earlier test has the same name. */
  numbered: Set<string>
  failed: string[]
  /** The names of the tests that passed only on a retry. */
  retried: string[]
  /** Vitest's id of each task, by its id in the reports. */
  taskIds: Map<string, string>
  explanations: Record<string, Explanation>
}

export function addTallies(tallies: (Tally | undefined)[]): Tally {
  const sum = (key: keyof Tally): number => sumOf(tallies, (tally) => tally?.[key] ?? 0)
  return { compiles: sum('compiles'), recompiles: sum('recompiles'), ms: sum('ms'), tracedMs: sum('tracedMs') }
}

/**
 * Adds up the compiles outside tests and those of the tests that `counts` accepts. Compiles are judged for the whole
 * file, because whichever test needs a shader first pays for it.
 */
export function totalOfTests({ outsideTests, tests }: Measured, counts: (name: string) => boolean): Tally {
  return addTallies([outsideTests, ...tests.filter(({ name }) => counts(name)).map(({ tally }) => tally)])
}

/** The file's run time, less that of the tests that do not count, and of the suites that hold only such tests. */
export function runTimeOf(
  { runMs, suites = [], tests }: Measured,
  counts: (name: string) => boolean,
): number | undefined {
  if (runMs === undefined) return undefined
  const others = tests.filter(({ name }) => !counts(name))
  if (!others.length) return runMs
  const isInside = (name: string, suite: { name: string }): boolean => name.startsWith(`${suite.name} > `)
  const otherSuites = suites.filter((suite) => !tests.some(({ name }) => counts(name) && isInside(name, suite)))
  const outermost = [...otherSuites, ...others].filter(
    ({ name }) => !otherSuites.some((suite) => isInside(name, suite)),
  )
  return Math.max(0, runMs - sumOf(outermost, ({ ms }) => ms))
}

/**
 * A copy of `measured` whose run times go by the strict reading of CPU wait, which excuses less than the lenient one.
 */
export function strictly(measured: Measured): Measured {
  const { tests, suites, runMs, unexcused = 0 } = measured
  const raise = <T extends { ms: number; unexcused?: number }>(task: T): T => ({
    ...task,
    ms: task.ms + (task.unexcused ?? 0),
  })
  return { ...measured, tests: tests.map(raise), suites: suites?.map(raise), runMs: runMs && runMs + unexcused }
}

const timeOf = ({ timing }: Pick<TaskReport, 'timing'>): number => (timing ? lessCpuWait(timing) : 0)

/**
 * Collects the baseline's figures for a test file. Returns undefined for a file that has none: a benchmark, a type
 * test, or a file whose worker died.
 */
export function measure(module: TestModule): FileRun | undefined {
  const detail = detailOf(module)
  if (!detail?.reference) return undefined
  const { reference, adapters, coverage, missesWaits, warmStart = false, measuredAgain, explanations = {} } = detail
  const file = fileReport(module)
  const nameOf = ({ id }: TaskReport): string => id.slice(file.id.length + ' > '.length)
  const inState = (wanted: string): TaskReport[] => file.tests.filter(({ state }) => state === wanted)
  const passed = inState('passed')
    .filter(({ timing }) => timing)
    .toSorted((a, b) => a.start! - b.start!)
  // A test may compile for the others and then skip itself.
  const outside = [file, ...file.suites, ...inState('skipped')]
  const loading = file.loading ? lessCpuWait(file.loading) : 0
  const indexes = indexesOf(module)
  const suites = [...module.children.allSuites()]
  const cases = [...module.children.allTests()]
  const unexcused = new Map<TaskReport, number | undefined>([
    ...file.suites.map((suite, at) => [suite, detail.unexcused?.[indexes.get(suites[at]!)!]] as const),
    ...file.tests.map((test, at) => [test, detail.unexcused?.[indexes.get(cases[at]!)!]] as const),
  ])
  const notOfFile = [detail.unexcused?.loading, ...inState('failed').map((test) => unexcused.get(test))]
  const { root } = module.project.config
  const first: Measured = {
    reference,
    conditions: [...adapters, ...(coverage ? [COVERAGE] : [])].toSorted(),
    outsideTests: addTallies(outside.map(({ tally }) => tally)),
    tests: passed.map((test) => ({
      name: nameOf(test),
      ms: timeOf(test),
      unexcused: unexcused.get(test),
      ...(test.timing!.gpuWait !== undefined && { gpuWait: gpuWaitLessCpuWait(test.timing!) }),
      tally: addTallies([test.tally]),
    })),
    failed: inState('failed').map((test) => ({ name: nameOf(test), tally: addTallies([test.tally]) })),
    runMs: Math.max(0, timeOf(file) - loading - sumOf(inState('failed'), timeOf)),
    unexcused: Math.max(0, (detail.unexcused?.[0] ?? 0) - sumOf(notOfFile, (ms) => ms ?? 0)),
    suites: file.suites
      .filter(({ timing }) => timing)
      .map((suite) => ({ name: nameOf(suite), ms: timeOf(suite), unexcused: unexcused.get(suite) })),
    labels: [
      ...outside.flatMap((task) => labelsOf(task, root)),
      ...[...passed, ...inState('failed')].flatMap((test) => labelsOf(test, root, nameOf(test))),
    ],
    missesWaits,
  }

  const wasRetried = ({ state }: TaskReport, at: number): boolean =>
    state === 'passed' && Boolean(cases[at]!.diagnostic()?.retryCount)
  return {
    id: file.id,
    first,
    reruns: detail.reruns ?? (measuredAgain ? [measuredAgain] : []),
    warmStart,
    names: module.errors().length && !file.tests.length ? undefined : file.tests.map(nameOf),
    numbered: new Set(file.tests.map(nameOf).filter((name, at) => name !== cases[at]!.fullName)),
    failed: inState('failed').map(nameOf),
    retried: file.tests.filter(wasRetried).map(nameOf),
    taskIds: new Map([[file.id, module.id], ...file.tests.map(({ id }, at) => [id, cases[at]!.id] as const)]),
    explanations,
  }
}

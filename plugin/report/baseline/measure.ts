import type { TestModule } from 'vitest/node'
import type { Measured, Tally } from '../../protocol.js'
import { detailOf, fileReport, type TaskReport } from '../model.js'

/** The condition of times that were taken with coverage on. */
export const COVERAGE = 'coverage'

export const gpusOf = (conditions: string[]): string[] => conditions.filter((each) => each !== COVERAGE)

/** One run of a test file, as the baseline sees it. */
export interface FileRun {
  id: string
  first: Measured
  again: Measured | undefined
  /** In its first run another file may have paid for its compiles, as under `isolate: false`. */
  warmStart: boolean
  /** The names of all its tests in their order, whether they ran or not. Undefined if the file did not load. */
  names: string[] | undefined
  failedTests: number
}

export function addTallies(tallies: (Tally | undefined)[]): Tally {
  const sum = (key: keyof Tally): number => tallies.reduce((total, tally) => total + (tally?.[key] ?? 0), 0)
  return { compiles: sum('compiles'), recompiles: sum('recompiles'), ms: sum('ms') }
}

/** Undefined for a file that has no such figures: a benchmark, a type test, or one whose worker died. */
export function measure(module: TestModule): FileRun | undefined {
  const detail = detailOf(module)
  if (!detail?.reference) return undefined
  const { reference, adapters, coverage, warmStart = false, measuredAgain: again } = detail
  const file = fileReport(module)
  const nameOf = ({ id }: TaskReport): string => id.slice(file.id.length + ' > '.length)
  const passed = file.tests
    .filter(({ state, timing }) => state === 'passed' && timing)
    .toSorted((a, b) => a.start! - b.start!)
  const tests = passed.map((test) => {
    const { run, cpuWait } = test.timing!
    // Where the wait for a CPU is not measured, the reference workload stands in for it.
    const ms = cpuWait === undefined ? run / (reference.load ?? 1) : run - cpuWait
    return { name: nameOf(test), ms, tally: addTallies([test.tally]) }
  })
  const conditions = [...adapters, ...(coverage ? [COVERAGE] : [])].toSorted()
  // A test may compile for the others and then skip itself.
  const skipped = file.tests.filter(({ state }) => state === 'skipped')
  const outsideTests = addTallies([file, ...file.suites, ...skipped].map(({ tally }) => tally))
  const names = module.errors().length && !file.tests.length ? undefined : file.tests.map(nameOf)
  const failedTests = file.tests.filter(({ state }) => state === 'failed').length
  return { id: file.id, first: { reference, conditions, outsideTests, tests }, again, warmStart, names, failedTests }
}

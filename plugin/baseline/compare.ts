// Checks a run against the baseline: finds what is over it, what is far under it, and what could not be judged.
import type { Measured, Tally } from '../protocol.js'
import type { Change, Comparison } from '../report/model.js'
import { plain, plural } from '../util/format.js'
import type { Baseline, FileEntry } from './file.js'
import { costliestLabels, grownLabels, recompiledLabels } from './labels.js'
import { addTallies, COVERAGE, type FileRun, totalOfTests } from './measure.js'
import { type BaselineRules, isComparable, isFarAbove, recordedTests, suspectsIn, type Time, timesOf } from './times.js'

/** The reasons why times were not judged. Each ends a sentence that names the tests or files. */
const NOT_JUDGED = {
  otherGpu: 'they were recorded on another GPU adapter',
  withCoverage: 'they were recorded with coverage on, and it is off now',
  withoutCoverage: 'they were recorded with coverage off, and it is on now',
  unmeasured: 'they look slow, but could not be measured again',
  obscuredByLoad: 'they look slow, but the machine was busy, which may explain it',
  inherited: 'they look slow, but may hold the cold start of a test that used to run first',
}

export function nameSome(ids: string[]): string {
  const [first, ...others] = new Set(ids)
  return plain(first!) + (others.length ? ` and ${others.length} more` : '')
}

/**
 * The compiles of each test that is in the baseline and has failed. A failed test is not judged, so its count is capped
 * at the recorded one.
 */
export function failedCompiles({ failed = [] }: Measured, entry: FileEntry): Map<string, Tally> {
  const recorded = failed.filter(({ name }) => entry.tests.has(name))
  return new Map(
    recorded.map(({ name, tally }) => {
      const most = entry.compilesByTest ? (entry.compilesByTest.get(name) ?? 0) : Infinity
      return [name, tally.compiles > most ? { compiles: most, recompiles: 0, ms: 0 } : tally]
    }),
  )
}

/** The counts of the tests that the baseline has, with the labels behind them. */
export function countsOf(id: string, measured: Measured, entry: FileEntry): Change[] {
  const failed = failedCompiles(measured, entry)
  const capped = measured.failed?.filter(({ name, tally }) => failed.get(name) !== tally) ?? []
  const counts = (test: string): boolean => entry.tests.has(test) && !capped.some(({ name }) => name === test)
  const { compiles, recompiles } = addTallies([totalOfTests(measured, counts), ...failed.values()])
  const grown = compiles > entry.compiles ? grownLabels(measured, entry, counts) : undefined
  const recompiled = !grown && recompiles > entry.recompiles ? recompiledLabels(measured, entry, counts) : undefined
  return [
    { id, what: 'compiles', from: entry.compiles, to: compiles, labels: grown },
    { id, what: 'recompiles', from: entry.recompiles, to: recompiles, labels: recompiled },
  ]
}

const toChange = ({ id, what, from, to, underLoad }: Time): Change => ({ id, what, from, to, underLoad })

function withCause(time: Time, run: FileRun, entry: FileEntry): Change {
  const change = toChange(time)
  if (time.what === 'compile time') return { ...change, labels: costliestLabels(run.reruns.at(-1)!, entry) }
  return time.what === 'run time' ? { ...change, ...run.explanations[run.taskIds.get(time.id)!] } : change
}

export function compareWithBaseline(runs: FileRun[], baseline: Baseline, rules: BaselineRules): Comparison {
  const comparison: Comparison = { grown: [], shrunk: [], newTests: [], notices: [] }
  const unjudged: Record<keyof typeof NOT_JUDGED, string[]> = {
    otherGpu: [],
    withCoverage: [],
    withoutCoverage: [],
    unmeasured: [],
    obscuredByLoad: [],
    inherited: [],
  }
  const withSlack: string[] = []
  const untraced: string[] = []
  for (const run of runs) {
    const { id, first, warmStart } = run
    const entry = baseline.get(id)
    const recorded = entry && recordedTests(run, entry)
    for (const { name } of first.tests) if (!recorded?.has(name)) comparison.newTests.push(`${id} > ${name}`)
    if (!entry) continue

    const passed = new Set(first.tests.map(({ name }) => name))
    const absent = [...entry.tests.keys()].filter((name) => !passed.has(name))
    const failed = failedCompiles(first, entry)
    const leavesSlack = (name: string): boolean =>
      (entry.compilesByTest ? (entry.compilesByTest.get(name) ?? 0) : entry.compiles) >
      (failed.get(name)?.compiles ?? 0)
    if (passed.size && absent.some(leavesSlack)) withSlack.push(id)
    for (const count of countsOf(id, first, entry)) {
      if (count.to > count.from) comparison.grown.push(count)
      else if (count.to < count.from && !absent.length && !warmStart) comparison.shrunk.push(count)
    }

    if (!rules.times) continue
    if (!isComparable(first, entry)) {
      const [before, now] = [entry, first].map(({ conditions }) => conditions.includes(COVERAGE))
      unjudged[before === now ? 'otherGpu' : before ? 'withCoverage' : 'withoutCoverage'].push(id)
      continue
    }
    if (entry.tracedMs === undefined && totalOfTests(first, () => true).tracedMs! >= rules.minMs) untraced.push(id)
    for (const suspect of suspectsIn(run, entry, rules)) {
      if (suspect.verdict === 'slower') comparison.grown.push(withCause(suspect, run, entry))
      else if (suspect.verdict !== 'noise') unjudged[suspect.verdict].push(suspect.id)
    }
    for (const time of warmStart ? [] : timesOf(run, first, entry)) {
      const isWhole = time.test !== undefined || !absent.length
      if (isWhole && isFarAbove(time.from, time.strict, rules)) comparison.shrunk.push(toChange(time))
    }
  }

  const { notices } = comparison
  for (const [reason, why] of Object.entries(NOT_JUDGED)) {
    const ids = unjudged[reason as keyof typeof NOT_JUDGED]
    if (ids.length) notices.push(`The times of ${nameSome(ids)} were not judged: ${why}.`)
  }
  if (untraced.length) {
    notices.push(
      `The compile time of ${nameSome(untraced)} was not judged in full: the baseline has none for its Wasm in Workers, or at a first call in a page. An update records it.`,
    )
  }
  if (withSlack.length) {
    notices.push(
      `The counts of ${nameSome(withSlack)} were not judged in full: recorded tests did not run to their end, and the others may have used up their compiles.`,
    )
  }
  const retried = runs.flatMap(({ id, retried: names }) => names.map((name) => `${id} > ${name}`))
  if (retried.length && rules.times) {
    notices.push(`${nameSome(retried)} passed only on a retry, and the times of the failed attempts were not judged.`)
  }
  const failures = runs.flatMap((run) => run.failed).length
  if (failures) notices.push(`The baseline did not judge ${plural(failures, 'test')} that failed.`)
  return comparison
}

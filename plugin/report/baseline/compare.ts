// A check: what is over the baseline, what is far under it, and what could not be judged.
import type { Measured } from '../../protocol.js'
import { plain, plural } from '../../text/format.js'
import type { Change, Comparison } from '../model.js'
import type { Baseline, FileEntry } from './file.js'
import { costliestLabels, grownLabels, recompiledLabels } from './labels.js'
import { type FileRun, totalOfTests } from './measure.js'
import { type BaselineRules, isComparable, isFarAbove, recordedTests, suspectsIn, type Time, timesOf } from './times.js'

/** Each goes after the ids of the tests or files. */
const NOT_JUDGED = {
  incomparable: 'they were recorded on another GPU adapter, or with coverage set the other way',
  unmeasured: 'they look slow, but could not be measured again',
  blurred: 'they look slow, but the machine was busy, which may explain it',
  inherited: 'they look slow, but may hold the cold start of a test that used to run first',
}

export function nameSome(ids: string[]): string {
  const [first, ...others] = new Set(ids)
  return plain(first!) + (others.length ? ` and ${others.length} more` : '')
}

/** The counts of the tests that the baseline has, with the labels behind them. */
export function countsOf(id: string, measured: Measured, entry: FileEntry): Change[] {
  const { compiles, recompiles } = totalOfTests(measured, (name) => entry.tests.has(name))
  const grown = compiles > entry.compiles ? grownLabels(measured, entry) : undefined
  const recompiled = !grown && recompiles > entry.recompiles ? recompiledLabels(measured, entry) : undefined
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
    incomparable: [],
    unmeasured: [],
    blurred: [],
    inherited: [],
  }
  const withSlack: string[] = []
  for (const run of runs) {
    const { id, first, warmStart } = run
    const entry = baseline.get(id)
    const recorded = entry && recordedTests(run, entry)
    for (const { name } of first.tests) if (!recorded?.has(name)) comparison.newTests.push(`${id} > ${name}`)
    if (!entry) continue

    const passed = new Set(first.tests.map(({ name }) => name))
    const absent = [...entry.tests.keys()].filter((name) => !passed.has(name))
    const hadCompiles = (name: string): boolean => entry.compilesByTest?.has(name) ?? entry.compiles > 0
    if (passed.size && absent.some((name) => hadCompiles(name) && !run.failed.includes(name))) withSlack.push(id)
    for (const count of countsOf(id, first, entry)) {
      if (count.to > count.from) comparison.grown.push(count)
      else if (count.to < count.from && !absent.length && !warmStart) comparison.shrunk.push(count)
    }

    if (!rules.times) continue
    if (!isComparable(first, entry)) {
      unjudged.incomparable.push(id)
      continue
    }
    for (const suspect of suspectsIn(run, entry, rules)) {
      if (suspect.verdict === 'slower') comparison.grown.push(withCause(suspect, run, entry))
      else if (suspect.verdict !== 'noise') unjudged[suspect.verdict].push(suspect.id)
    }
    for (const time of warmStart ? [] : timesOf(run, first, entry)) {
      const isWhole = time.test !== undefined || !absent.length
      if (isWhole && isFarAbove(time.from, time.to, rules)) comparison.shrunk.push(toChange(time))
    }
  }

  const { notices } = comparison
  for (const [reason, why] of Object.entries(NOT_JUDGED)) {
    const ids = unjudged[reason as keyof typeof NOT_JUDGED]
    if (ids.length) notices.push(`The times of ${nameSome(ids)} were not judged: ${why}.`)
  }
  if (withSlack.length) {
    notices.push(
      `The counts of ${nameSome(withSlack)} were not judged in full: recorded tests did not run, and the others may have used up their compiles.`,
    )
  }
  const retried = runs.flatMap(({ id, retried: names }) => names.map((name) => `${id} > ${name}`))
  if (retried.length && rules.times) {
    notices.push(`${nameSome(retried)} passed only on a retry, and the times of the failed attempts were not judged.`)
  }
  const failed = runs.flatMap((run) => run.failed).length
  if (failed) notices.push(`The baseline did not judge ${plural(failed, 'test')} that failed.`)
  return comparison
}

import type { Measured, Tally } from '../../protocol.js'
import { plain, plural, roundMs } from '../../text/format.js'
import type { Change, Comparison } from '../model.js'
import type { Baseline, FileEntry } from './file.js'
import { addTallies, COVERAGE, type FileRun, gpusOf } from './measure.js'

export interface BaselineRules {
  tolerance: number
  minMs: number
  times: boolean
}

export function isFarAbove(ms: number, usual: number, { tolerance, minMs }: BaselineRules): boolean {
  return ms > usual * tolerance && ms > usual + minMs
}

/** A quicker machine gets no tighter limit, as a sleep is no quicker there. */
export function slownessOf({ reference }: Measured, entry: FileEntry): number {
  return Math.max(1, reference.ms / (entry.referenceMs || reference.ms))
}

/** A filter may have left the GPU's tests out, so no GPU at all is no difference. */
export function isComparable({ conditions }: Measured, entry: FileEntry): boolean {
  const recorded = gpusOf(entry.conditions)
  const isSameGpu = !recorded.length || gpusOf(conditions).every((gpu) => recorded.includes(gpu))
  return isSameGpu && conditions.includes(COVERAGE) === entry.conditions.includes(COVERAGE)
}

/** The file's total, because whichever test needs a shader first pays for it. */
export function totalOfTests({ outsideTests, tests }: Measured, counts: (name: string) => boolean): Tally {
  return addTallies([outsideTests, ...tests.filter(({ name }) => counts(name)).map(({ tally }) => tally)])
}

/**
 * GPU work passes from thread to thread, and on a busy machine it waits at each step. One thread's wait tells only a
 * part of that. Measured on SwiftShader, the rest is uneven, and can come near the load itself.
 */
function handOverCostOf({ conditions, reference }: Measured): number {
  return gpusOf(conditions).length ? (reference.load ?? 1) : 1
}

function timesOf(id: string, measured: Measured, entry: FileEntry): Change[] {
  const slowness = slownessOf(measured, entry) * handOverCostOf(measured)
  const { ms } = totalOfTests(measured, (name) => entry.tests.has(name))
  const tests = measured.tests.filter(({ name }) => entry.tests.has(name))
  return [
    { id, what: 'compile time', from: entry.compileMs, to: roundMs(ms / (measured.reference.load ?? 1) / slowness) },
    ...tests.map((test): Change => ({
      id: `${id} > ${test.name}`,
      what: 'run time',
      from: entry.tests.get(test.name)!,
      to: roundMs(test.ms / slowness),
    })),
  ]
}

/** By id: the time of a cold start that a test may have inherited from an earlier one that a filter left out. */
function coldStartsIn({ id, names = [] }: FileRun, measured: Measured, entry: FileEntry): Map<string, number> {
  const ran = new Set(measured.tests.map(({ name }) => name))
  let longestLeftOut = 0
  return new Map(
    names.map((name) => {
      if (!ran.has(name)) longestLeftOut = Math.max(longestLeftOut, entry.tests.get(name) ?? 0)
      return [`${id} > ${name}`, longestLeftOut]
    }),
  )
}

function slowdownsIn(run: FileRun, measured: Measured, entry: FileEntry, rules: BaselineRules): Change[] {
  const coldStarts = coldStartsIn(run, measured, entry)
  return timesOf(run.id, measured, entry).filter(({ id, from, to }) =>
    isFarAbove(to - (coldStarts.get(id) ?? 0), from, rules),
  )
}

/** The times that look too high after one run. */
export function suspectsIn(run: FileRun, entry: FileEntry | undefined, rules: BaselineRules): Change[] {
  return entry && rules.times && isComparable(run.first, entry) ? slowdownsIn(run, run.first, entry, rules) : []
}

export function compareWithBaseline(runs: FileRun[], baseline: Baseline, rules: BaselineRules): Comparison {
  const comparison: Comparison = { grown: [], shrunk: [], newTests: [], notices: [] }
  const [incomparable, unconfirmed]: [string[], string[]] = [[], []]
  for (const run of runs) {
    const { id, first, again, warmStart } = run
    const entry = baseline.get(id)
    for (const { name } of first.tests) if (!entry?.tests.has(name)) comparison.newTests.push(`${id} > ${name}`)
    if (!entry) continue

    const ranWhole = first.tests.filter(({ name }) => entry.tests.has(name)).length === entry.tests.size
    const total = totalOfTests(first, (name) => entry.tests.has(name))
    for (const what of ['compiles', 'recompiles'] as const) {
      const change = { id, what, from: entry[what], to: total[what] }
      if (change.to > change.from) comparison.grown.push(change)
      else if (change.to < change.from && ranWhole && !warmStart) comparison.shrunk.push(change)
    }

    if (!rules.times) continue
    if (!isComparable(first, entry)) {
      incomparable.push(id)
      continue
    }
    const suspects = suspectsIn(run, entry, rules)
    const isSuspect = (time: Change): boolean => suspects.some((suspect) => suspect.id === time.id)
    const measuredAgain = again ? timesOf(id, again, entry).filter(isSuspect) : []
    if (measuredAgain.length < suspects.length) unconfirmed.push(id)
    comparison.grown.push(...(again ? slowdownsIn(run, again, entry, rules).filter(isSuspect) : []))
    if (warmStart) continue
    const quicker = timesOf(id, first, entry).filter(
      ({ what, from, to }) => isFarAbove(from, to, rules) && (ranWhole || what === 'run time'),
    )
    for (const time of quicker) comparison.shrunk.push(time)
  }

  function note(ids: string[], why: string): void {
    const others = ids.length > 1 ? ` and ${plural(ids.length - 1, 'other file')}` : ''
    if (ids[0]) comparison.notices.push(`The times of ${plain(ids[0])}${others} were not judged: ${why}.`)
  }
  note(incomparable, 'they were recorded on another GPU adapter, or with coverage set the other way')
  note(unconfirmed, 'some look slow, but could not be measured again')
  const failed = runs.reduce((total, { failedTests }) => total + failedTests, 0)
  if (failed) comparison.notices.push(`The baseline did not judge ${plural(failed, 'test')} that failed.`)
  return comparison
}

import type { Tally } from '../../protocol.js'
import { type BaselineRules, isComparable, isFarAbove, slownessOf, totalOfTests } from './compare.js'
import type { Baseline, FileEntry } from './file.js'
import { type FileRun, gpusOf } from './measure.js'

/** A tenth of a ms is more than enough, and keeps the lines short. */
const tidy = (ms: number): number => Number(ms.toFixed(ms < 10 ? 1 : 0))

function updateEntry(run: FileRun, old: FileEntry | undefined, rules: BaselineRules): FileEntry {
  // A file with a warm start is recorded as it runs alone, so that the order of the files cannot fail it.
  const { again: measured = run.first, names = [] } = run
  const ran = new Set(measured.tests.map(({ name }) => name))
  const exists = new Set(names)
  const kept = new Map([...(old?.tests ?? [])].filter(([name]) => exists.has(name)))
  const ranWhole = [...kept.keys()].every((name) => ran.has(name))
  // The times of the tests that did not run are for the old machine, so the new ones are scaled to that.
  const base = old && (isComparable(measured, old) || !ranWhole) ? old : undefined
  const slowness = base ? slownessOf(measured, base) : 1
  function settled(ms: number, recorded: number | undefined): number {
    const time = tidy(ms / slowness)
    return recorded === undefined || isFarAbove(time, recorded, rules) || isFarAbove(recorded, time, rules)
      ? time
      : recorded
  }

  const tests = new Map(kept)
  for (const { name, ms } of measured.tests) tests.set(name, settled(ms, base?.tests.get(name)))

  const [all, known] = [totalOfTests(measured, () => true), totalOfTests(measured, (name) => kept.has(name))]
  // A part of a file says only that its total is at least so much, and what its new tests add.
  const total = (key: keyof Tally, recorded = 0): number =>
    ranWhole ? all[key] : Math.max(known[key], recorded) + all[key] - known[key]
  const load = measured.reference.load ?? 1
  const gpusAreKnown = gpusOf(measured.conditions).length > 0
  return {
    compiles: total('compiles', old?.compiles),
    recompiles: total('recompiles', old?.recompiles),
    compileMs: settled(total('ms', (old?.compileMs ?? 0) * load * slowness) / load, base?.compileMs),
    referenceMs: base?.referenceMs ?? measured.reference.ms,
    conditions: base && !(ranWhole && gpusAreKnown) ? base.conditions : measured.conditions,
    tests,
  }
}

/** What did not run keeps its entry, unless `isDeleted` says that its file is gone. */
export function updateBaseline(
  runs: FileRun[],
  old: Baseline,
  rules: BaselineRules,
  isDeleted: (id: string) => boolean,
): Baseline {
  const baseline = new Map([...old].filter(([id]) => !isDeleted(id)))
  for (const run of runs) {
    if (run.names && (run.first.tests.length || old.has(run.id))) {
      baseline.set(run.id, updateEntry(run, old.get(run.id), rules))
    }
  }
  return baseline
}

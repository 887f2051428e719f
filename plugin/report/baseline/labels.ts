// A file's compiles by label. They decide nothing, and only say what is behind a total that has grown.
import { rulesOf } from '../../clock/kinds.js'
import type { LabelTally, Measured, TaskDetail } from '../../protocol.js'
import { compare, type LabelChange } from '../model.js'

/** These keep the baseline file small. */
const LONGEST_LABEL = 80
const MOST_STORED = 30
const MOST_LISTED = 5
/** The spans of a task do not say whether assertions see them, and these kinds are hidden by their sources. */
const UNCOUNTED_KINDS = new Set(['import', 'js'])

/** One for each label, with the site of its recompile if it has one. */
function addUpByLabel(tallies: LabelTally[]): LabelTally[] {
  const totals = new Map<string, LabelTally>()
  for (const tally of tallies) {
    const total = totals.get(tally.label) ?? { ...tally, compiles: 0, recompiles: 0, ms: 0 }
    totals.set(tally.label, {
      ...total,
      site: tally.recompiles && !total.recompiles ? (tally.site ?? total.site) : (total.site ?? tally.site),
      compiles: total.compiles + tally.compiles,
      recompiles: total.recompiles + tally.recompiles,
      ms: total.ms + tally.ms,
    })
  }
  return [...totals.values()]
}

export function labelsOf({ spans, omitted }: TaskDetail, root: string, test?: string): LabelTally[] {
  const groups = [...spans.map((span) => ({ ...span, count: Number(span.counted) })), ...omitted]
  const tallies = groups
    .filter(({ kind }) => !rulesOf(kind).onlyByName && !UNCOUNTED_KINDS.has(kind))
    .map((group) => ({
      label: (group.label ?? `other ${group.kind} compiles`).replaceAll(root, '').slice(0, LONGEST_LABEL),
      site: 'site' in group ? group.site : undefined,
      test,
      compiles: group.count,
      recompiles: group.recompile ? group.count : 0,
      ms: group.ms,
    }))
  return addUpByLabel(tallies)
}

function labelsIn({ labels = [] }: Measured, counts: (test: string) => boolean = () => true): LabelTally[] {
  return addUpByLabel(labels.filter(({ test }) => test === undefined || counts(test)))
}

/** The counts of the labels that every run has. A label with a random part is left out. */
export function steadyLabels(runs: Measured[]): Map<string, number> {
  const [first, ...others] = runs.map((run) => labelsIn(run).filter(({ compiles }) => compiles))
  const seen = others.map((labels) => new Set(labels.map(({ label }) => label)))
  const steady = first!
    .filter(({ label }) => seen.every((labels) => labels.has(label)))
    .toSorted((a, b) => b.compiles - a.compiles || compare(a.label, b.label))
  return new Map(steady.slice(0, MOST_STORED).map(({ label, compiles }) => [label, compiles]))
}

function toChange({ label, site, compiles, recompiles, ms }: LabelTally, from: number | undefined): LabelChange {
  return { label, site, from, to: compiles, recompiles, ms }
}

const growthOf = ({ from = 0, to }: LabelChange): number => to - from
const worstFirst = (a: LabelChange, b: LabelChange): number => b.recompiles - a.recompiles || growthOf(b) - growthOf(a)

interface Recorded {
  compiles: number
  labels?: Map<string, number>
  tests: Map<string, number>
}

function changesIn(measured: Measured, { labels, tests }: Recorded): LabelChange[] {
  return labelsIn(measured, (test) => tests.has(test)).map((tally) => toChange(tally, labels?.get(tally.label)))
}

export function grownLabels(measured: Measured, recorded: Recorded): LabelChange[] {
  const changes = changesIn(measured, recorded)
    .filter(({ to }) => to)
    .toSorted(worstFirst)
  if (!recorded.labels) return changes.slice(0, MOST_LISTED)
  const unnamed = changes.filter(({ from }) => from === undefined)
  const unnamedBefore = [...recorded.labels.values()].reduce((rest, count) => rest - count, recorded.compiles)
  const sum = (key: 'to' | 'recompiles' | 'ms'): number => unnamed.reduce((total, change) => total + change[key], 0)
  const together = { from: unnamedBefore, to: sum('to'), recompiles: sum('recompiles'), ms: sum('ms') }
  const others: LabelChange[] =
    unnamedBefore > 0
      ? unnamed.slice(0, 1).map((example) => ({ ...example, ...together, isExample: true }))
      : unnamed.map((change) => ({ ...change, from: 0 }))
  return [...changes.filter(({ from }) => from !== undefined), ...others]
    .filter((change) => growthOf(change) > 0)
    .toSorted(worstFirst)
    .slice(0, MOST_LISTED)
}

export function recompiledLabels(measured: Measured, recorded: Recorded): LabelChange[] {
  const recompiled = changesIn(measured, recorded).filter(({ recompiles }) => recompiles)
  return recompiled.toSorted(worstFirst).slice(0, MOST_LISTED)
}

export function costliestLabels(measured: Measured, recorded: Recorded): LabelChange[] {
  const costliest = changesIn(measured, recorded).toSorted((a, b) => b.ms - a.ms)
  return costliest.filter(({ ms }) => ms >= costliest[0]!.ms / 10).slice(0, MOST_LISTED)
}

// Groups a file's compiles by label. Labels never decide a verdict: they only say which compiles are behind a total
// that has grown.
import { rulesOf } from '../clock/kinds.js'
import type { LabelTally, Measured, TaskDetail } from '../protocol.js'
import { compare, type LabelChange } from '../report/model.js'
import { formatLine } from '../util/format.js'
import type { FileEntry } from './file.js'

/** The limits on a label's length and on the number of stored labels keep the baseline file small. */
const LONGEST_LABEL = 80
const MOST_STORED = 30
const MOST_LISTED = 5
/**
 * The kinds whose sources hide them from assertions. They are listed here because a task's stored spans do not say
 * that.
 */
const UNCOUNTED_KINDS = new Set(['import', 'js'])

/** Adds up the tallies that have the same key. A total keeps its site only if all its tallies have that site. */
function addUp(tallies: LabelTally[], keyOf: (tally: LabelTally) => string): LabelTally[] {
  const totals = new Map<string, LabelTally>()
  for (const tally of tallies) {
    const total = totals.get(keyOf(tally)) ?? { ...tally, compiles: 0, recompiles: 0, ms: 0 }
    totals.set(keyOf(tally), {
      ...total,
      site: formatLine(total.site) === formatLine(tally.site) ? total.site : undefined,
      compiles: total.compiles + tally.compiles,
      recompiles: total.recompiles + tally.recompiles,
      ms: total.ms + tally.ms,
    })
  }
  return [...totals.values()]
}

const byLabel = (tallies: LabelTally[]): LabelTally[] => addUp(tallies, ({ label }) => label)
const bySite = (tallies: LabelTally[]): LabelTally[] =>
  addUp(tallies, ({ label, site }) => `${label}\0${formatLine(site)}`)

export function labelsOf({ spans, omitted }: TaskDetail, root: string, test?: string): LabelTally[] {
  const groups = [...spans.map((span) => ({ ...span, count: Number(span.counted) })), ...omitted]
  const tallies = groups
    .filter(({ kind, ignored }) => !ignored && !rulesOf(kind).onlyByName && !UNCOUNTED_KINDS.has(kind))
    .map((group) => ({
      label: (group.label ?? `other ${group.kind} compiles`).replaceAll(root, '').slice(0, LONGEST_LABEL),
      site: group.site,
      test,
      compiles: group.count,
      recompiles: group.recompile ? group.count : 0,
      ms: group.ms,
    }))
  return bySite(tallies)
}

function labelsIn({ labels = [] }: Measured, counts: (test: string) => boolean = () => true): LabelTally[] {
  return bySite(labels.filter(({ test }) => test === undefined || counts(test)))
}

function passedIn(measured: Measured): LabelTally[] {
  const failed = new Set(measured.failed?.map(({ name }) => name))
  return labelsIn(measured, (test) => !failed.has(test)).filter(({ compiles }) => compiles)
}

/**
 * The sites of each label in each source file, ordered by line. The baseline stores a site's place in this order and
 * not its line, so that an edit which moves lines changes nothing.
 */
function sitesInOrder(tallies: LabelTally[]): Map<string, LabelTally[]> {
  const places = new Map<string, LabelTally[]>()
  for (const tally of tallies.toSorted((a, b) => (a.site?.line ?? 0) - (b.site?.line ?? 0))) {
    const place = tally.site ? `${tally.label} in ${tally.site.file}` : tally.label
    places.set(place, [...(places.get(place) ?? []), tally])
  }
  return places
}

/** The counts of each site of those `labels`, as the baseline stores them. */
export function siteCounts(measured: Measured, labels: Map<string, number>): Map<string, number> {
  const places = sitesInOrder(passedIn(measured).filter(({ label }) => labels.has(label)))
  return new Map(
    [...places].flatMap(([place, sites]) => sites.map(({ compiles }, at) => [`${place} #${at + 1}`, compiles])),
  )
}

/** The counts of the labels that every run has. A label with a random part is left out. */
export function steadyLabels(runs: Measured[]): Map<string, number> {
  const [first, ...others] = runs.map((run) => byLabel(passedIn(run)))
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
const worstOf = (changes: LabelChange[]): LabelChange[] =>
  changes.toSorted((a, b) => b.recompiles - a.recompiles || growthOf(b) - growthOf(a)).slice(0, MOST_LISTED)

type Counts = (test: string) => boolean

/**
 * The changes at each of one label's sites. A change has no `from` where its site cannot be matched with one in the
 * baseline.
 */
function grownSites(tallies: LabelTally[], from: number | undefined, { sites }: FileEntry): LabelChange[] {
  if (tallies.length === 1) return [toChange(tallies[0]!, from)]
  if (!sites) return tallies.map((tally) => toChange(tally, from === 0 ? 0 : undefined))
  return [...sitesInOrder(tallies)].flatMap(([place, now]) => {
    const before: number[] = []
    while (sites.has(`${place} #${before.length + 1}`)) before.push(sites.get(`${place} #${before.length + 1}`)!)
    if (before.length === now.length || !before.length) return now.map((tally, at) => toChange(tally, before[at] ?? 0))
    return now.map((tally) => toChange(tally, undefined))
  })
}

export function grownLabels(measured: Measured, entry: FileEntry, counts: Counts): LabelChange[] {
  const tallies = labelsIn(measured, counts).filter(({ compiles }) => compiles)
  const { labels } = entry
  if (!labels) return worstOf(tallies.map((tally) => toChange(tally, undefined)))
  const unnamedBefore = [...labels.values()].reduce((rest, count) => rest - count, entry.compiles)
  const isNamed = ({ label }: LabelTally): boolean => labels.has(label) || unnamedBefore <= 0
  const changes = byLabel(tallies.filter(isNamed)).flatMap(({ label, compiles }) => {
    const from = labels.get(label) ?? 0
    return compiles > from
      ? grownSites(
          tallies.filter((tally) => tally.label === label),
          from,
          entry,
        )
      : []
  })
  const unnamed = tallies.filter((tally) => !isNamed(tally))
  const [example] = worstOf(unnamed.map((tally) => toChange(tally, undefined)))
  if (example) {
    const { to, recompiles, ms } = toChange(addUp(unnamed, () => '')[0]!, undefined)
    changes.push({ ...example, from: unnamedBefore, to, recompiles, ms, isExample: true })
  }
  return worstOf(changes.filter((change) => growthOf(change) > 0))
}

function changesIn(measured: Measured, { labels }: FileEntry, counts: Counts): LabelChange[] {
  const tallies = labelsIn(measured, counts)
  const hasOneSite = (label: string): boolean => tallies.filter((tally) => tally.label === label).length === 1
  return tallies.map((tally) => toChange(tally, hasOneSite(tally.label) ? labels?.get(tally.label) : undefined))
}

export function recompiledLabels(measured: Measured, entry: FileEntry, counts: Counts): LabelChange[] {
  return worstOf(changesIn(measured, entry, counts).filter(({ recompiles }) => recompiles))
}

export function costliestLabels(measured: Measured, entry: FileEntry): LabelChange[] {
  const isJudged = (name: string): boolean => entry.tests.has(name) && measured.tests.some((test) => test.name === name)
  const costliest = changesIn(measured, entry, isJudged).toSorted((a, b) => b.ms - a.ms)
  return costliest.filter(({ ms }) => ms >= costliest[0]!.ms / 10).slice(0, MOST_LISTED)
}

// Works out the new baseline for an update, and lists each limit that the update loosens or drops.
import type { Measured } from '../protocol.js'
import type { Change } from '../report/model.js'
import { median, sumOf } from '../util/numbers.js'
import { countsOf, failedCompiles, nameSome } from './compare.js'
import { type Baseline, type FileEntry, formatEntry } from './file.js'
import { siteCounts, steadyLabels } from './labels.js'
import { addTallies, COVERAGE, type FileRun, gpusOf, runTimeOf, strictly, totalOfTests } from './measure.js'
import { type BaselineRules, isObscuredByLoad, isComparable, isFarAbove } from './times.js'

/** A machine that is this many times as quick as the recorded one is another machine, and not noise. */
const QUICKER_MACHINE = 1.5

/** Rounds a time to a whole ms, or to a tenth below 10 ms. That is precise enough, and keeps the file's lines short. */
const tidy = (ms: number): number => Number(ms.toFixed(ms < 10 ? 1 : 0))

/**
 * The runs of a file that are recorded. If another file may have paid for its compiles in the first run, only the
 * reruns count, in which it ran alone. Otherwise a change in the order of the files could fail a check.
 */
function samplesOf({ first, reruns, warmStart }: FileRun): Measured[] {
  return warmStart && reruns.length ? reruns : [first, ...reruns]
}

interface Median {
  /** `ms` is scaled to the machine that the entry's times are for, and `here` is as measured on this one. */
  ms: number
  here: number
  /** `ms` goes by the strict reading of CPU wait. This is how much less it would be by the lenient reading. */
  unexcused: number
  /** Whether the median comes from runs that load cannot have stretched. */
  isSharp: boolean
}

/** Makes one file's entry from its runs and its old entry. */
class EntryUpdate {
  readonly loosened: Change[] = []
  /**
   * Whether a time has grown in a way that load may explain. Such a time is written if it is new, and otherwise the
   * recorded one stays.
   */
  wasObscuredByLoad = false
  readonly entry: FileEntry

  readonly #id: string
  readonly #rules: BaselineRules
  readonly #samples: Measured[]
  readonly #strictSamples: Measured[]
  readonly #old: FileEntry | undefined
  /** The recorded tests that still exist, and those of them that did not pass. */
  readonly #kept: Set<string>
  readonly #absent: string[]
  /** The old entry, if its times can stay. */
  readonly #base: FileEntry | undefined
  readonly #referenceMs: number

  constructor(run: FileRun, old: FileEntry | undefined, rules: BaselineRules) {
    this.#id = run.id
    this.#rules = rules
    this.#old = old
    this.#samples = samplesOf(run)
    this.#strictSamples = this.#samples.map(strictly)
    const { tests, conditions } = this.#samples[0]!
    const passed = new Set(tests.map(({ name }) => name))
    this.#kept = new Set(run.names!.filter((name) => old?.tests.has(name)))
    this.#absent = [...this.#kept].filter((name) => !passed.has(name))
    const ranWhole = !this.#absent.length
    const base = old && (isComparable(this.#samples[0]!, old) || !ranWhole) ? old : undefined
    this.#base = base
    // The entry stays in the recorded machine's terms, unless this machine is much quicker. A time can be scaled down
    // to a quicker machine's terms but not up to a slower one's, because a sleep is as long on both.
    const own = Number(median(this.#samples.map(({ reference }) => reference.ms)).toFixed(3))
    this.#referenceMs = base?.referenceMs && base.referenceMs < QUICKER_MACHINE * own ? base.referenceMs : own

    const counts = this.#counts()
    const times = { tests: this.#testTimes('run time'), gpuWaits: this.#testTimes('GPU wait') }
    const traced = tidy(totalOfTests(this.#samples[0]!, () => true).tracedMs!)
    // If the old entry has no `tracedMs` and this run has some, the two compile times cannot be compared, so the time
    // is recorded afresh.
    const isNewlyTraced = ranWhole && base?.tracedMs === undefined && traced > 0
    this.entry = {
      tracedMs: isNewlyTraced ? traced : base?.tracedMs,
      ...counts,
      ...times,
      compileMs: this.#total(
        'compile time',
        isNewlyTraced ? undefined : base?.compileMs,
        (sample, which) => totalOfTests(sample, which).ms,
      )!,
      runMs: this.#total('run time', base?.runMs, runTimeOf),
      referenceMs: this.#referenceMs,
      conditions: base && !(ranWhole && gpusOf(conditions).length) ? base.conditions : conditions,
    }
  }

  #counts(): Pick<FileEntry, 'compiles' | 'recompiles' | 'labels' | 'sites' | 'compilesByTest'> {
    const old = this.#old
    const measured = this.#samples[0]!
    const all = totalOfTests(measured, () => true)
    const known = totalOfTests(measured, (name) => this.#kept.has(name))
    const ofAbsent = this.#absent.map((name) => [name, old!.compilesByTest?.get(name) ?? 0] as const)
    const isAbsentKnown = old?.compilesByTest !== undefined || !this.#absent.length
    const mostOfAbsent = isAbsentKnown ? sumOf(ofAbsent, ([, count]) => count) : Infinity
    const ofFailed = addTallies(old ? [...failedCompiles(measured, old).values()] : [])
    // A test that did not pass adds at most its recorded count. The other tests may have taken over its compiles, so it
    // may add less.
    const total = (key: 'compiles' | 'recompiles'): number =>
      all[key] + Math.min(mostOfAbsent, Math.max(ofFailed[key], (old?.[key] ?? 0) - known[key]))
    const totals = { compiles: total('compiles'), recompiles: total('recompiles') }
    if (old) this.loosened.push(...countsOf(this.#id, measured, old).filter(({ from, to }) => to > from))

    const isAsBefore = totals.compiles === old?.compiles && totals.recompiles === old.recompiles
    const byTest = [...ofAbsent, ...measured.tests.map(({ name, tally }) => [name, tally.compiles] as const)]
    const isStillTrue =
      isAsBefore && old.compilesByTest && [...old.compilesByTest.keys()].every((name) => this.#kept.has(name))
    const compilesByTest = isStillTrue ? old.compilesByTest : new Map(byTest.filter(([, count]) => count))
    const labels = this.#labels(isAsBefore)
    const sites = this.#absent.length ? (isAsBefore ? old.sites : undefined) : labels && siteCounts(measured, labels)
    return { ...totals, labels, sites, compilesByTest: isAbsentKnown ? compilesByTest : undefined }
  }

  #labels(hasSameCounts: boolean): FileEntry['labels'] {
    const before = this.#old?.labels
    const steady = steadyLabels(this.#samples)
    if (this.#absent.length) return hasSameCounts ? before : new Map([...(before ?? []), ...steady])
    // One run cannot tell whether a new label has a random part.
    const isUnproven = hasSameCounts && before && this.#samples.length === 1
    return isUnproven ? new Map([...steady].filter(([label]) => before.has(label))) : steady
  }

  /** The median of a time over the samples. Runs that load may have stretched count only if there are no others. */
  #median(what: Change['what'], read: (sample: Measured) => number | undefined): Median | undefined {
    const times = this.#samples.flatMap((sample, at) => {
      const ms = read(this.#strictSamples[at]!)
      return ms === undefined ? [] : [{ sample, ms, lenient: read(sample)! }]
    })
    const sharp = times.filter(({ sample }) => !isObscuredByLoad(sample, what))
    const used = sharp.length ? sharp : times
    if (!used.length) return undefined
    const scale = this.#referenceMs / median(used.map(({ sample }) => sample.reference.ms)) || 1
    const here = median(used.map(({ ms }) => ms))
    const unexcused = scale * (here - median(used.map(({ lenient }) => lenient)))
    return { ms: here * scale, here, unexcused, isSharp: sharp.length > 0 }
  }

  /**
   * Chooses the time to write. A recorded time stays while the new one is within the tolerance, so that diffs stay
   * small.
   */
  #settle(id: string, what: Change['what'], time: Median, recorded: number | undefined): number {
    const ms = tidy(time.ms)
    const hasGrown = isFarAbove(ms, recorded ?? 0, this.#rules)
    const isProven = time.isSharp && isFarAbove(ms - time.unexcused, recorded ?? 0, this.#rules)
    if (hasGrown && !isProven) this.wasObscuredByLoad = true
    if (recorded === undefined) return ms
    if (hasGrown && !isProven) return recorded
    if (hasGrown) this.loosened.push({ id, what, from: recorded, to: ms })
    const isOnOtherMachine = this.#referenceMs !== this.#base!.referenceMs
    if (hasGrown || isOnOtherMachine) return ms
    // A sleep takes no longer on a slower machine, so scaling makes it look shorter than it is. A limit is tightened
    // only if the unscaled time is far lower too.
    const most = tidy(Math.max(time.ms, time.here))
    return isFarAbove(recorded, most, this.#rules) ? most : recorded
  }

  #testTimes(what: 'run time' | 'GPU wait'): Map<string, number> {
    const key = what === 'run time' ? 'ms' : 'gpuWait'
    const recorded = what === 'run time' ? this.#base?.tests : this.#base?.gpuWaits
    const absent = new Set(this.#absent)
    const times = new Map([...(recorded ?? [])].filter(([name]) => absent.has(name)))
    const all = [...this.#samples, ...this.#strictSamples]
    const byName = new Map(all.map((sample) => [sample, new Map(sample.tests.map((test) => [test.name, test[key]]))]))
    for (const { name } of this.#samples[0]!.tests) {
      const time = this.#median(what, (sample) => byName.get(sample)!.get(name))
      if (time) times.set(name, this.#settle(`${this.#id} > ${name}`, what, time, recorded?.get(name)))
    }
    return times
  }

  /**
   * Chooses a file's total time. The total rises by what new and slower tests add to it, and that rise is not listed as
   * another loosened limit.
   */
  #total(
    what: 'run time' | 'compile time',
    recorded: number | undefined,
    read: (sample: Measured, counts: (name: string) => boolean) => number | undefined,
  ): number | undefined {
    const all = this.#median(what, (sample) => read(sample, () => true))
    const known = this.#median(what, (sample) => read(sample, (name) => this.#kept.has(name)))
    const isPartial = this.#absent.length > 0
    if (!all || !known || (isPartial && recorded === undefined)) return recorded
    if (recorded === undefined) return this.#settle(this.#id, what, all, undefined)
    const slower = sumOf(
      this.loosened.filter((change) => change.what === what),
      ({ from, to }) => to - from,
    )
    const added = Math.max(0, all.ms - known.ms)
    // If only some of the file's tests passed, their time is only a lower bound on the total.
    const ms = isPartial ? Math.max(known.ms, recorded + slower) + added : all.ms
    const expected = added + slower ? tidy(Math.min(recorded + added + slower, Math.max(ms, recorded))) : recorded
    return this.#settle(this.#id, what, { ...all, ms }, expected)
  }
}

const isRecordable = (run: FileRun, old: FileEntry | undefined): boolean =>
  run.names !== undefined && (run.first.tests.length > 0 || old !== undefined)

/** Whether an update has to run the file again. An entry that is about to change is measured `rules.samples` times. */
export function needsAnotherSample(run: FileRun, old: FileEntry | undefined, rules: BaselineRules): boolean {
  if (!isRecordable(run, old) || !run.first.tests.length) return false
  if (run.warmStart && !run.reruns.length) return true
  if (!rules.times || samplesOf(run).length >= rules.samples) return false
  return !old || run.reruns.length > 0 || formatEntry(new EntryUpdate(run, old, rules).entry) !== formatEntry(old)
}

export interface Update {
  baseline: Baseline
  loosened: Change[]
  /** The ids of the files and tests that were taken out of the baseline. */
  dropped: string[]
  notices: string[]
}

/**
 * Returns the baseline with the entries of `runs` updated. A file that did not run keeps its entry, unless `isDeleted`
 * says that it is gone.
 */
export function updateBaseline(
  runs: FileRun[],
  old: Baseline,
  rules: BaselineRules,
  isDeleted: (id: string) => boolean,
): Update {
  const update: Update = {
    baseline: new Map(old),
    loosened: [],
    dropped: [...old.keys()].filter(isDeleted),
    notices: [],
  }
  for (const id of update.dropped) update.baseline.delete(id)
  const obscuredByLoad: string[] = []
  const replaced: string[] = []
  const otherCoverage: string[] = []
  for (const run of runs) {
    const { id } = run
    const before = old.get(id)
    if (!isRecordable(run, before)) continue
    const { entry, loosened, wasObscuredByLoad } = new EntryUpdate(run, before, rules)
    update.baseline.set(id, entry)
    for (const change of loosened) update.loosened.push(change)
    for (const name of before?.tests.keys() ?? []) if (!entry.tests.has(name)) update.dropped.push(`${id} > ${name}`)
    if (wasObscuredByLoad) obscuredByLoad.push(id)
    if (before && before.conditions.includes(COVERAGE) !== entry.conditions.includes(COVERAGE)) otherCoverage.push(id)
    else if (before && (!isComparable(run.first, before) || entry.referenceMs !== before.referenceMs)) replaced.push(id)
  }
  if (obscuredByLoad.length) {
    update.notices.push(
      `The machine was busy, so some times of ${nameSome(obscuredByLoad)} were not raised, and new ones may be too high. Update it again on a quiet machine.`,
    )
  }
  if (replaced.length) {
    update.notices.push(
      `The times of ${nameSome(replaced)} were replaced, as they came from a slower machine or another GPU adapter.`,
    )
  }
  if (otherCoverage.length) {
    update.notices.push(
      `The times of ${nameSome(otherCoverage)} were replaced, as they had coverage set the other way.`,
    )
  }
  return update
}

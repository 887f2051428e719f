// Holds a file's times against the recorded ones, and tells a slowdown from noise.
import type { Measured } from '../protocol.js'
import type { Change } from '../report/model.js'
import { roundMs } from '../util/format.js'
import { median, sumOf } from '../util/numbers.js'
import type { FileEntry } from './file.js'
import { COVERAGE, type FileRun, gpusOf, runTimeOf, strictly, totalOfTests } from './measure.js'

export interface BaselineRules {
  tolerance: number
  minMs: number
  times: boolean
  samples: number
}

/** The most times that a check runs a file again. This bounds how much longer a check can take than the run itself. */
const MOST_RERUNS = 4
/** Two reruns that take this many times the limit need no third. */
const FAR_OVER = 1.25
/** In ms. On a busy machine each test's time can be off by a few of the system's time slices, however short it is. */
const LOAD_NOISE = 40

function limitOf(usual: number, { tolerance, minMs }: BaselineRules): number {
  return Math.max(usual * tolerance || 0, usual + minMs)
}

export const isFarAbove = (ms: number, usual: number, rules: BaselineRules): boolean => ms > limitOf(usual, rules)

export const wasBusy = ({ reference }: Measured): boolean => (reference.load ?? 1) > 1

/**
 * Whether load may explain a time. On a busy machine it may explain any compile time or GPU wait, because CPU wait is
 * known only for run time as a whole. It may explain run time too where some of the waits went unmeasured.
 */
export function isObscuredByLoad(measured: Measured, what: Change['what']): boolean {
  return wasBusy(measured) && (what !== 'run time' || Boolean(measured.missesWaits))
}

/**
 * Whether two adapter names mean the same GPU. A name may lack the details in brackets, where a browser hides them or
 * an earlier release wrote it.
 */
const isSameGpu = (a: string, b: string): boolean => a === b || a.startsWith(`${b} (`) || b.startsWith(`${a} (`)

/**
 * Whether a run's times can be compared with the entry's: the GPUs and the coverage setting must match. A run with no
 * GPU at all matches, because a filter may have left the GPU's tests out.
 */
export function isComparable({ conditions }: Measured, entry: FileEntry): boolean {
  const recorded = gpusOf(entry.conditions)
  const isRecorded = (gpu: string): boolean => recorded.some((other) => isSameGpu(gpu, other))
  const hasSameGpus = !recorded.length || gpusOf(conditions).every(isRecorded)
  return hasSameGpus && conditions.includes(COVERAGE) === entry.conditions.includes(COVERAGE)
}

/**
 * The names of the tests whose recorded figures apply. Tests that share a name are told apart only by their order, so
 * if another joins them, all of them count as new.
 */
export function recordedTests({ first, numbered }: FileRun, { tests }: FileEntry): Set<string> {
  const withoutNumber = (name: string): string => (numbered.has(name) ? name.replace(/ #\d+$/, '') : name)
  const joined = new Set(first.tests.flatMap(({ name }) => (tests.has(name) ? [] : withoutNumber(name))))
  return new Set([...tests.keys()].filter((name) => !joined.has(withoutNumber(name))))
}

export interface Time extends Change {
  /** The name of the test. Absent for a time of the whole file. */
  test?: string
  /**
   * The time by the strict reading of CPU wait, whereas `to` goes by the lenient one. Only `to` can prove a breach, and
   * only `strict` can prove that there is none.
   */
  strict: number
}

const keyOf = ({ what, id }: Change): string => `${what} ${id}`

/**
 * The measured times that the baseline has too. Times from a slower machine are scaled down. Times from a quicker one
 * are not scaled up, as a sleep is no quicker there.
 */
export function timesOf(run: FileRun, measured: Measured, entry: FileEntry): Time[] {
  const strict = readingsOf(run, strictly(measured), entry)
  return readingsOf(run, measured, entry).map((time, at) => ({ ...time, strict: strict[at]!.to }))
}

function readingsOf(run: FileRun, measured: Measured, entry: FileEntry): Omit<Time, 'strict'>[] {
  const { id } = run
  const slowness = Math.max(1, measured.reference.ms / (entry.referenceMs || measured.reference.ms))
  const recorded = recordedTests(run, entry)
  const isRecorded = (name: string): boolean => recorded.has(name)
  function time(
    what: Change['what'],
    from: number | undefined,
    taken: number | undefined,
    test?: string,
  ): Omit<Time, 'strict'>[] {
    if (from === undefined || taken === undefined) return []
    return [{ id: test === undefined ? id : `${id} > ${test}`, what, from, to: roundMs(taken / slowness), test }]
  }
  const { ms, tracedMs = 0 } = totalOfTests(measured, isRecorded)
  return [
    ...time('compile time', entry.compileMs, ms - (entry.tracedMs === undefined ? tracedMs : 0)),
    ...time('run time', entry.runMs, runTimeOf(measured, isRecorded)),
    ...measured.tests
      .filter(({ name }) => isRecorded(name))
      .flatMap(({ name, gpuWait, ...test }) => [
        ...time('run time', entry.tests.get(name), test.ms, name),
        ...time('GPU wait', entry.gpuWaits?.get(name), gpuWait, name),
      ]),
  ]
}

/**
 * For each test, the longest cold start that it may have inherited. A cold start passes to another test when the one
 * that paid for it in the baseline is deleted, skipped or moved.
 */
function coldStartsIn({ first, names = [] }: FileRun, recorded: Map<string, number>, rules: BaselineRules) {
  const ran = new Map(first.tests.map(({ name, ms }) => [name, ms]))
  const exists = new Set(names)
  // The baseline does not say where a deleted test stood, so it may have come before any other.
  let [longestLeftOut, largestFall] = [0, 0]
  for (const [name, ms] of recorded) {
    if (!exists.has(name)) longestLeftOut = Math.max(longestLeftOut, ms)
    else if (isFarAbove(ms, ran.get(name) ?? ms, rules)) largestFall = Math.max(largestFall, ms - ran.get(name)!)
  }
  // A test that was moved to the top takes the cold start over from one that is now quicker.
  const firstToRun = names.find((name) => ran.has(name))
  const coldStarts = new Map<string, number>()
  for (const name of names) {
    if (!ran.has(name)) longestLeftOut = Math.max(longestLeftOut, recorded.get(name) ?? 0)
    coldStarts.set(name, Math.max(longestLeftOut, name === firstToRun ? largestFall : 0))
  }
  return coldStarts
}

/** A time that was over its limit in the first run. */
export interface Suspect extends Time {
  /**
   * The last three verdicts leave the time unjudged. `inherited`: it may hold the cold start of another test.
   * `obscuredByLoad`: a busy machine may explain it. `unmeasured`: no rerun has measured it.
   */
  verdict: 'slower' | 'noise' | 'inherited' | 'obscuredByLoad' | 'unmeasured'
  /** True if another run could not change the verdict, or is not worth its time. */
  isFinal: boolean
}

interface Limits {
  usual: number
  /** The usual limit plus any cold start that the test may have inherited from another test. */
  widest: number
  /** Load adds some time that is no wait for a CPU, so on a busy machine a time under this proves nothing. */
  underLoad: number
}

function judge(time: Time, limits: Limits, reruns: { measured: Measured; again: Time | undefined }[]): Suspect {
  if (time.to <= limits.usual) return { ...time, verdict: 'obscuredByLoad', isFinal: true }
  if (time.to <= limits.widest) return { ...time, verdict: 'inherited', isFinal: true }
  const samples = reruns.flatMap(({ measured, again }) =>
    again ? [{ measured, ms: again.to, strict: again.strict }] : [],
  )
  const under = samples.filter(({ strict }) => strict <= limits.widest)
  const proofAt = (measured: Measured): number => (wasBusy(measured) ? limits.underLoad : limits.widest)
  const over = samples.filter(({ measured, ms }) => ms > proofAt(measured) && !isObscuredByLoad(measured, time.what))
  const obscuredByLoad = samples.length - under.length - over.length
  // Noise only ever adds time, so one rerun near the recorded time clears the suspect. So do two that are under the
  // limit.
  const isCleared = under.length >= 2 || under.some(({ strict }) => strict <= (time.from + limits.widest) / 2)
  const isConfirmed = over.length >= 3 || over.filter(({ ms }) => ms > FAR_OVER * limits.widest).length >= 2
  // Runs are slow on a busy machine, so a second is tried only if the first run's time would have been proof.
  const mayBeProved = time.what === 'run time' && time.to > limits.underLoad
  const isUndecidable =
    obscuredByLoad >= (mayBeProved || over.length ? 2 : 1) ||
    samples.length < reruns.length ||
    reruns.length >= MOST_RERUNS
  const isFinal = isCleared || isConfirmed || isUndecidable

  if (isCleared || (under.length && under.length >= over.length)) {
    return { ...time, verdict: under.some(({ strict }) => strict <= limits.usual) ? 'noise' : 'inherited', isFinal }
  }
  if (!over.length) return { ...time, verdict: obscuredByLoad ? 'obscuredByLoad' : 'unmeasured', isFinal }
  const load = over.some(({ measured }) => wasBusy(measured)) && { underLoad: true as const }
  return { ...time, to: roundMs(median(over.map(({ ms }) => ms))), ...load, verdict: 'slower', isFinal }
}

export function suspectsIn(run: FileRun, entry: FileEntry | undefined, rules: BaselineRules): Suspect[] {
  if (!entry || !rules.times || !isComparable(run.first, entry)) return []
  const coldStarts = coldStartsIn(run, entry.tests, rules)
  const recorded = recordedTests(run, entry)
  const ran = new Set(run.first.tests.map(({ name }) => name).filter((name) => recorded.has(name)))
  const leftOut = sumOf([...entry.tests], ([name, ms]) => (ran.has(name) ? 0 : ms))
  function limitsOf({ test, what, from }: Time): Limits {
    const limit = limitOf(from, rules)
    const widest = limit + (test === undefined ? 0 : coldStarts.get(test)!)
    const underLoad = widest + LOAD_NOISE * (test === undefined ? ran.size : 1)
    if (test !== undefined) return { usual: limit, widest, underLoad }
    // If some tests did not run, the limit on the file's run time falls by their recorded time. But if they made up
    // half of it or more, the rest says little about the whole, and the limit stays.
    const isMostlyThere = what === 'run time' && leftOut < from / 2
    return { usual: isMostlyThere ? limitOf(from - leftOut, rules) : limit, widest, underLoad }
  }
  const reruns = run.reruns.map((measured) => ({
    measured,
    times: new Map(timesOf(run, measured, entry).map((time) => [keyOf(time), time])),
  }))
  const rerunsOf = (time: Time) => reruns.map(({ measured, times }) => ({ measured, again: times.get(keyOf(time)) }))
  const suspects = timesOf(run, run.first, entry)
    .filter((time) => time.strict > limitsOf(time).usual)
    .map((time) => judge(time, limitsOf(time), rerunsOf(time)))

  // A slow run time of the whole file is reported only if its slow tests do not explain it.
  const slowTests = suspects.filter(
    ({ test, what, verdict }) => test !== undefined && what === 'run time' && verdict !== 'noise',
  )
  const explained = sumOf(slowTests, ({ from, to }) => Math.max(0, to - from))
  const unexplained = ({ verdict, strict, to }: Suspect): number =>
    (verdict === 'obscuredByLoad' ? strict : to) - explained
  return suspects.filter(
    (time) => time.test !== undefined || time.what !== 'run time' || unexplained(time) > limitsOf(time).usual,
  )
}

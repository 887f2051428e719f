// Compile time that is learnt of after it has passed.
import { extend, firstEndingAfter, intersection, type Interval, totalOf, union } from './intervals.js'

/** Past this many stretches of credited time, the older half is forgotten, and no evidence from then is taken. */
const LONGEST_HISTORY = 20_000

export interface LateCredit<S> {
  span: S
  kind: string
  intervals: Interval[]
  /** It did not hold the thread up. */
  isBackground?: boolean
}

export class LateBook<S> {
  /** The time since `#horizon` in which some span was earning, or that a late span has taken. */
  #taken: Interval[] = []
  #horizon = Infinity
  readonly #credits: (LateCredit<S> & { learntAt: number })[] = []

  /** Takes evidence from `time` on, and forgets what was taken before. */
  restart(time: number): void {
    this.#taken = this.#taken.filter(([, end]) => end > time)
    this.#horizon = time
  }

  markTaken(start: number, end: number): void {
    if (this.#horizon === Infinity) return
    extend(this.#taken, start, end)
    if (this.#taken.length > LONGEST_HISTORY) this.restart(this.#taken[LONGEST_HISTORY / 2]![0])
  }

  /** Gives the part of `intervals` that nothing else has credited, and that is not in the future. */
  unclaimed(intervals: readonly Interval[], now: number): Interval[] {
    const gaps: Interval[] = []
    for (const [start, end] of intersection(union(intervals), [[this.#horizon, Math.max(this.#horizon, now)]])) {
      let from = start
      for (const taken of intersection(this.#taken, [[start, end]])) {
        extend(gaps, from, taken[0])
        from = taken[1]
      }
      extend(gaps, from, end)
    }
    return gaps
  }

  /** The intervals of `credit` must be unclaimed. */
  claim(credit: LateCredit<S>, now: number): void {
    for (const [start, end] of credit.intervals) {
      this.#taken.splice(firstEndingAfter(this.#taken, start), 0, [start, end])
    }
    if (credit.intervals.length) this.#credits.push({ ...credit, learntAt: now })
  }

  /** Call it as a test file starts, since no stretch reaches back beyond that. */
  forgetCredits(): void {
    this.#credits.length = 0
  }

  /** The ms of each late span that fall between `start` and `end`. */
  between(start: number, end: number): (LateCredit<S> & { ms: number })[] {
    return this.learntSince(start).map((credit) => ({
      ...credit,
      ms: totalOf(intersection(credit.intervals, [[start, end]])),
    }))
  }

  learntSince(time: number): LateCredit<S>[] {
    return this.#credits.slice(this.#credits.findLastIndex(({ learntAt }) => learntAt < time) + 1)
  }

  hasCreditSince(time: number): boolean {
    return (this.#credits.at(-1)?.learntAt ?? -Infinity) >= time
  }
}

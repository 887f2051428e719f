// Compile time that is learnt of after it has passed.
import { extend, intersection, type Interval, totalOf, union } from './intervals.js'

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
    const edges = [this.#horizon, ...this.#taken.flat(), now]
    const gaps: Interval[] = []
    for (let at = 0; at < edges.length; at += 2) extend(gaps, Math.max(edges[at]!, this.#horizon), edges[at + 1]!)
    return intersection(union(intervals), gaps)
  }

  claim(credit: LateCredit<S>, now: number): void {
    this.#taken = union([...this.#taken, ...credit.intervals])
    this.#credits.push({ ...credit, learntAt: now })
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

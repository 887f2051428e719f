// Stretches of time, and running totals over them.
import type { Period } from '../protocol.js'

export type Interval = [start: number, end: number]

export function clip({ from, to }: Period, period: Period): Period {
  const start = Math.max(from, period.from)
  return { from: start, to: Math.max(start, Math.min(to, period.to)) }
}

export const totalOf = (intervals: readonly Interval[]): number =>
  intervals.reduce((sum, [start, end]) => sum + end - start, 0)

/** The same time as sorted intervals that do not touch. */
export function union(intervals: readonly Interval[]): Interval[] {
  const merged: Interval[] = []
  for (const [start, end] of intervals.toSorted((a, b) => a[0] - b[0])) extend(merged, start, end)
  return merged
}

/** Adds an interval that starts no earlier than the last of `intervals`. */
export function extend(intervals: Interval[], start: number, end: number): void {
  const last = intervals.at(-1)
  if (last && start <= last[1]) last[1] = Math.max(last[1], end)
  else if (end > start) intervals.push([start, end])
}

/** The place of the first of some sorted intervals that ends after `time`. */
export function firstEndingAfter(intervals: readonly Interval[], time: number): number {
  let [low, high] = [0, intervals.length]
  while (low < high) {
    const middle = (low + high) >> 1
    if (intervals[middle]![1] > time) high = middle
    else low = middle + 1
  }
  return low
}

/** Both must be sorted, with no overlap of their own. Only the part of each that lies within the other's range is read. */
export function intersection(a: readonly Interval[], b: readonly Interval[]): Interval[] {
  const both: Interval[] = []
  if (!a.length || !b.length) return both
  for (let i = firstEndingAfter(a, b[0]![0]), j = firstEndingAfter(b, a[0]![0]); i < a.length && j < b.length;) {
    extend(both, Math.max(a[i]![0], b[j]![0]), Math.min(a[i]![1], b[j]![1]))
    if (a[i]![1] < b[j]![1]) i++
    else j++
  }
  return both
}

/** In ms. Points that lie closer together are not kept. */
const RESOLUTION = 1
/** Some 3 MB. Past it the older half is forgotten. */
const MOST_POINTS = 200_000

/** A running total, which can be asked how much it grew between two times in the past. */
export class Curve {
  #times = [-1]
  #totals = [0]

  /** The total grew evenly between two times, which lie after those of the last call. */
  add(from: number, to: number, amount: number): void {
    if (!amount) return
    const total = this.#totals.at(-1)!
    if (from > this.#times.at(-1)!) this.#addPoint(from, total)
    this.#addPoint(to, total + amount)
  }

  growth({ from, to }: { from: number; to: number }): number {
    return this.#at(to) - this.#at(from)
  }

  #addPoint(time: number, total: number): void {
    const last = this.#times.length - 1
    const at = time - this.#times[last - 1]! < RESOLUTION ? last : last + 1
    this.#times[at] = time
    this.#totals[at] = total
    if (at < MOST_POINTS) return
    this.#times = this.#times.slice(MOST_POINTS / 2)
    this.#totals = this.#totals.slice(MOST_POINTS / 2)
  }

  #at(time: number): number {
    let low = 0
    let high = this.#times.length - 1
    if (time >= this.#times[high]!) return this.#totals[high]!
    if (time <= this.#times[low]!) return this.#totals[low]!
    while (high - low > 1) {
      const middle = (low + high) >> 1
      if (this.#times[middle]! <= time) low = middle
      else high = middle
    }
    const share = (time - this.#times[low]!) / (this.#times[high]! - this.#times[low]!)
    return this.#totals[low]! + share * (this.#totals[high]! - this.#totals[low]!)
  }
}

/** It grows while any of `intervals` lasts. */
export function curveOf(intervals: readonly Interval[]): Curve {
  const curve = new Curve()
  for (const [from, to] of union(intervals)) curve.add(from, to, to - from)
  return curve
}

// Arithmetic on lists of intervals.
import type { Period } from '../protocol.js'
import { firstIndexWhere, sumOf } from '../util/numbers.js'

export type Interval = [start: number, end: number]

export function clip({ from, to }: Period, period: Period): Period {
  const start = Math.max(from, period.from)
  return { from: start, to: Math.max(start, Math.min(to, period.to)) }
}

export const totalOf = (intervals: readonly Interval[]): number => sumOf(intervals, ([start, end]) => end - start)

/** Merges intervals that overlap or touch, and sorts the result. */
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

/** The index of the first interval that ends after `time`. The intervals must be sorted. */
const firstEndingAfter = (intervals: readonly Interval[], time: number): number =>
  firstIndexWhere(intervals.length, (index) => intervals[index]![1] > time)

/**
 * The time that both lists cover. Each list must be sorted and free of overlaps. The cost depends only on the part of
 * each list that lies within the other's range.
 */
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

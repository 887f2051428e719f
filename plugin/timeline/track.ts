// A track records one sort of time, such as compile time, so that two binary searches give its ms in any period.
import type { Period } from '../protocol.js'
import { firstIndexWhere } from '../util/numbers.js'
import { extend, type Interval } from './intervals.js'

/** Sorted segments that do not overlap. The ms of a segment are taken to be spread evenly over it. */
export interface Track {
  starts: number[]
  ends: number[]
  /** The ms of all segments up to and including this one. */
  totals: number[]
}

/** This many segments take about 2 MB. A longer track has its older half made coarser. */
const MOST_SEGMENTS = 100_000

export const createTrack = (): Track => ({ starts: [], ends: [], totals: [] })

const totalBefore = ({ totals }: Track, index: number): number => (index ? totals[index - 1]! : 0)
const firstEndingAfter = ({ ends }: Track, time: number): number =>
  ends.length && ends.at(-1)! > time ? firstIndexWhere(ends.length, (index) => ends[index]! > time) : ends.length

export const totalOfTrack = (track: Track): number => totalBefore(track, track.totals.length)

function totalAt(track: Track, time: number): number {
  const index = firstEndingAfter(track, time)
  const before = totalBefore(track, index)
  const start = track.starts[index] ?? Infinity
  if (time <= start) return before
  return before + ((track.totals[index]! - before) * (time - start)) / (track.ends[index]! - start)
}

export function msIn(track: Track | undefined, { from, to }: Period): number {
  return track && to > from ? totalAt(track, to) - totalAt(track, from) : 0
}

/** The parts of `period` that some segment covers, however few ms it has. */
export function coveredIn(track: Track, { from, to }: Period): Interval[] {
  const covered: Interval[] = []
  for (let index = firstEndingAfter(track, from); (track.starts[index] ?? Infinity) < to; index++) {
    extend(covered, Math.max(from, track.starts[index]!), Math.min(to, track.ends[index]!))
  }
  return covered
}

/** Adds a segment that holds `ms`. Appending is the quick case, but late evidence may lie before the track's end. */
export function addSegment(track: Track, from: number, to: number, ms = to - from): void {
  if (to <= from) return
  const { starts, ends, totals } = track
  const index = firstEndingAfter(track, from)
  if (index === starts.length) {
    totals.push(totalBefore(track, index) + ms)
    starts.push(from)
    ends.push(to)
  } else {
    // `coarsen` may have joined two segments across the gap that late evidence fills. The joined segment then takes the
    // ms, and no new one is inserted.
    if (starts[index]! >= to) {
      totals.splice(index, 0, totalBefore(track, index))
      starts.splice(index, 0, from)
      ends.splice(index, 0, to)
    }
    for (let later = index; later < totals.length; later++) totals[later]! += ms
  }
  if (starts.length > MOST_SEGMENTS) coarsen(track)
}

/** Drops the segments that end after `time`. */
export function dropAfter(track: Track, time: number): void {
  track.starts.length = track.totals.length = track.ends.length = firstEndingAfter(track, time)
}

/**
 * Joins neighbours in the older half. A joined segment holds at most four times the ms of an average one, so a period
 * that begins inside it is off by no more than that.
 */
function coarsen(track: Track): void {
  const { starts, ends, totals } = track
  const half = starts.length >> 1
  const mostMs = (4 * totals[half]!) / half
  let kept = 0
  for (let index = 1; index < starts.length; index++) {
    if (index > half || totals[index]! - totalBefore(track, kept) > mostMs) starts[++kept] = starts[index]!
    ends[kept] = ends[index]!
    totals[kept] = totals[index]!
  }
  starts.length = ends.length = totals.length = kept + 1
}

import { type Interval, union } from './late.js'

/** In ms. Points that lie closer together are not kept. */
const RESOLUTION = 1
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

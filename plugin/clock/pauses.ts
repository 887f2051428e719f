// The times in which the plugin looks at a test that has timed out. They are neither compile time nor run time. No other
// test runs meanwhile, so they never overlap.
import type { Period } from '../protocol.js'
import { clip } from './intervals.js'

export class Pauses {
  /** The last one ends at Infinity while it lasts. A run's time for looks bounds how many there are. */
  readonly #all: Period[] = []

  get isOn(): boolean {
    return this.#all.at(-1)?.to === Infinity
  }

  get count(): number {
    return this.#all.length
  }

  /** The caller ends the pause by setting its `to`. */
  begin(time: number): Period {
    this.#all.push({ from: time, to: Infinity })
    return this.#all.at(-1)!
  }

  lostIn(period: Period): number {
    return this.#since(period.from)
      .map((pause) => clip(pause, period))
      .reduce((lost, { from, to }) => lost + to - from, 0)
  }

  /** The period of a stretch, whose `wall` leaves the pauses out. */
  periodOf(start: number, wall: number): Period {
    let end = start + wall
    for (const { from, to } of this.#since(start)) if (from < end && to < Infinity) end += to - Math.max(start, from)
    return { from: start, to: end }
  }

  #since(time: number): Period[] {
    return this.#all.slice(this.#all.findLastIndex(({ to }) => to <= time) + 1)
  }
}

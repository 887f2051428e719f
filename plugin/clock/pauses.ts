// The times in which the plugin holds the thread up for a heap snapshot. They are neither compile time nor run time.
import type { Period } from '../protocol.js'
import { intersection, type Interval, totalOf, union } from './intervals.js'

export class Pauses {
  /** The last one ends at Infinity while it lasts. `sleeps`: by owner, the timers that ran meanwhile. */
  readonly #all: (Period & { sleeps: Map<unknown, Interval[]> })[] = []
  #open = 0

  get isOn(): boolean {
    return this.#open > 0
  }

  get count(): number {
    return this.#all.length
  }

  begin(time: number): void {
    if (!this.#open++) this.#all.push({ from: time, to: Infinity, sleeps: new Map() })
  }

  end(time: number): void {
    if (!--this.#open) this.#all.at(-1)!.to = time
  }

  /** A timer runs on in a pause, so whoever awaits it has lost no time until it came due. */
  noteSleep({ from, to }: Period, owner: unknown): void {
    for (const pause of this.#all) {
      if (from < pause.to) pause.sleeps.set(owner, union([...(pause.sleeps.get(owner) ?? []), [from, to]]))
    }
  }

  /** The ms that `owner` has lost. */
  lostIn({ from, to }: Period, owner: unknown): number {
    let lost = 0
    for (const pause of this.#all) {
      const paused = intersection([[from, to]], [[pause.from, pause.to]])
      lost += totalOf(paused) - totalOf(intersection(paused, pause.sleeps.get(owner) ?? []))
    }
    return lost
  }

  /** The period of a stretch, whose `wall` leaves the pauses out. */
  periodOf(start: number, wall: number, owner: unknown): Period {
    let to = start + wall
    for (const pause of this.#all) {
      if (pause.to > start && pause.from < to) {
        to += this.lostIn({ from: Math.max(start, pause.from), to: pause.to }, owner)
      }
    }
    return { from: start, to: Number.isFinite(to) ? to : start + wall }
  }
}

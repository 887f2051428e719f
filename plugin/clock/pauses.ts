// The times in which the plugin holds the thread up for a heap snapshot. They are neither compile time nor run time.
import type { Period } from '../protocol.js'

export class Pauses {
  /** The last one ends at Infinity while it lasts. `sleptUntil`: by owner, up to when its own timer ran meanwhile. */
  readonly #all: (Period & { sleptUntil: Map<unknown, number> })[] = []
  #open = 0

  get isOn(): boolean {
    return this.#open > 0
  }

  get count(): number {
    return this.#all.length
  }

  begin(time: number): void {
    if (!this.#open++) this.#all.push({ from: time, to: Infinity, sleptUntil: new Map() })
  }

  end(time: number): void {
    if (!--this.#open) this.#all.at(-1)!.to = time
  }

  /** A timer runs on in a pause, so whoever awaits it has lost no time until it came due. */
  noteSleep({ from, to }: Period, owner: unknown): void {
    for (const pause of this.#all) {
      if (from <= pause.from) pause.sleptUntil.set(owner, Math.max(to, pause.sleptUntil.get(owner) ?? 0))
    }
  }

  /** The ms that `owner` has lost. */
  lostIn({ from, to }: Period, owner: unknown): number {
    let lost = 0
    for (const pause of this.#all) {
      lost += Math.max(0, Math.min(to, pause.to) - Math.max(from, pause.from, pause.sleptUntil.get(owner) ?? 0))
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

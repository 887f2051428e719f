import type { Counts } from '../../clock/cpu-wait/reader.js'

/** Where the counts for pages come from. Their times are since the Unix epoch. */
export interface PageFeed {
  /** A page has said that it is there. */
  follow(session: string): void
  forget(session: string): void
  seesWaits(session: string): boolean
  /** Something outside the pages' teams may be holding them up. */
  readonly isContended: boolean
  /** It is called when `isContended` or `seesWaits` may have changed. */
  onNews: () => void
  /** The counts of the page's team that ended after `time`. */
  countsSince(session: string, time: number): Counts | Promise<Counts>
}

const MOST_KEPT = 5000

/** The latest samples, oldest first. */
export class History<T extends { machine: { to: number } }> {
  readonly #samples: T[] = []

  add(sample: T): void {
    this.#samples.push(sample)
    if (this.#samples.length > MOST_KEPT) this.#samples.splice(0, MOST_KEPT / 2)
  }

  since(time: number): T[] {
    return this.#samples.slice(this.#samples.findLastIndex(({ machine }) => machine.to <= time) + 1)
  }
}

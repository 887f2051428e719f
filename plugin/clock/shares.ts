import type { Entry } from './span.js'

/** A running total of time, divided among however many took part in each slice. */
class EvenSplit {
  takers = 0
  each = 0

  add(ms: number): void {
    if (this.takers) this.each += ms / this.takers
  }
}

/**
 * Divides compile time among the spans that earned it, at a constant cost for each, so that reports can add spans
 * up. Spans that overlap split a slice evenly, and a span leaves to those inside it what they can earn.
 */
export class Shares {
  readonly #free = new EvenSplit()
  readonly #busy = new EvenSplit()

  book(freeMs: number, busyMs: number): void {
    this.#free.add(freeMs)
    this.#busy.add(busyMs)
  }

  /** `sign` is 1 as a span goes live, and -1 as it stops. */
  update(span: Entry, sign: 1 | -1): void {
    span.live = sign > 0
    this.#take(span, sign)
    const outer = span.within
    if (!outer) return
    if (outer.live) this.#take(outer, -1)
    outer.inner += sign
    if (span.mode !== 'background') outer.innerForeground += sign
    if (outer.live) this.#take(outer, 1)
  }

  of(span: Entry): number {
    if (!span.live) return Math.max(0, span.ms)
    this.#take(span, -1)
    const { ms } = span
    this.#take(span, 1)
    return Math.max(0, ms)
  }

  #take(span: Entry, sign: 1 | -1): void {
    if (!span.inner) {
      this.#free.takers += sign
      span.ms -= sign * this.#free.each
    }
    if (!span.innerForeground && span.mode !== 'background') {
      this.#busy.takers += sign
      span.ms -= sign * this.#busy.each
    }
  }
}

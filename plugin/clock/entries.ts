/**
 * How a span earns. `blocking` and `foreground` count whole, and `blocking` also holds the thread, so that it stalls
 * bystanders too. `background` counts while the thread is free. `queued` may be waiting for other work, and earns nothing.
 */
export type Mode = 'queued' | 'blocking' | 'foreground' | 'background'

/** The ledger's account of one span. */
export class Entry<S> {
  readonly span: S
  readonly kind: string
  /** The span around it. It must not change while this one is earning. */
  within: Entry<S> | undefined
  mode: Mode = 'queued'
  /** When it began to earn, or else when it was opened. */
  start: number
  /** From then on it credits no one. Undefined until it begins to earn. */
  expiresAt: number | undefined
  /** `Shares` keeps these: whether it earns, its share of the compile time, and the spans that earn inside it. */
  live = false
  ms = 0
  inner = 0
  innerForeground = 0

  constructor(span: S, kind: string, start: number, within?: Entry<S>) {
    this.span = span
    this.kind = kind
    this.start = start
    this.within = within
  }
}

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
  update(span: Entry<unknown>, sign: 1 | -1): void {
    span.live = sign > 0
    this.#take(span, sign)
    const outer = span.within
    if (!outer) return
    if (outer.live) this.#take(outer, -1)
    outer.inner += sign
    if (span.mode !== 'background') outer.innerForeground += sign
    if (outer.live) this.#take(outer, 1)
  }

  of(span: Entry<unknown>): number {
    if (!span.live) return Math.max(0, span.ms)
    this.#take(span, -1)
    const { ms } = span
    this.#take(span, 1)
    return Math.max(0, ms)
  }

  #take(span: Entry<unknown>, sign: 1 | -1): void {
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

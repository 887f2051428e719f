import type { Split } from '../protocol.js'
import { type Sharer, Shares } from './shares.js'

/** Tells when the JS thread was free. It runs only while a background span is open. */
export interface Meter {
  start(): void
  stop(): void
  /** The free ms in the slice that ends now. */
  free(from: number, to: number): number
}

/** `tick` books the time so far; a meter calls it whenever the thread's state changes. */
export type CreateMeter = (tick: () => void) => Meter

export interface Entry extends Sharer {
  readonly kind: string
  /** It holds the JS thread, so it stalls bystanders too. */
  blocking: boolean
  /** From then on it credits no one. */
  expiresAt: number
}

/** The length of the union of some spans, as a running total. */
export class Gauge<E = never> {
  total = 0
  foreground = 0
  open = 0
  readonly admits: (entry: E) => boolean
  /** It also takes any other span while that blocks the thread. */
  readonly takesBlocking: boolean

  constructor(admits: (entry: E) => boolean = () => true, takesBlocking = false) {
    this.admits = admits
    this.takesBlocking = takesBlocking
  }
}

/** Books time to the open spans. The compile time of any stretch is the difference of two readings. */
export class Ledger<E extends Entry = Entry> {
  readonly now: () => number
  /** Spans that are still open and too old to be credited. */
  readonly stale = new Set<E>()

  readonly #createMeter: CreateMeter
  /** Made for the first background span. */
  #meter: Meter | undefined
  readonly #shares = new Shares()
  readonly #live = new Set<E>()
  readonly #all = new Gauge()
  readonly #kinds = new Map<string, Gauge>()
  readonly #watches = new Set<Gauge<E>>()
  readonly #active = new Set<Gauge>()
  #bookedUntil = 0
  #nextExpiry = Infinity
  #kindTotals: ReadonlyMap<string, number> | undefined

  constructor(now: () => number, createMeter: CreateMeter) {
    this.now = now
    this.#createMeter = createMeter
  }

  /** The realm's compile ms, as of the last `advance`. */
  get compile(): number {
    return this.#all.total
  }

  get live(): ReadonlySet<E> {
    return this.#live
  }

  /** The same for each kind. It is the same object for as long as nothing compiles. */
  get kindTotals(): ReadonlyMap<string, number> {
    return (this.#kindTotals ??= new Map(Array.from(this.#kinds, ([kind, { total }]) => [kind, total])))
  }

  /** Books the time up to now, and returns now. Call it before `add` and `remove`, and before any reading. */
  advance(): number {
    const time = this.now()
    if (time > this.#nextExpiry) this.#expire(time)
    this.#book(time)
    return time
  }

  add(entry: E): void {
    this.#live.add(entry)
    this.#nextExpiry = Math.min(this.#nextExpiry, entry.expiresAt)
    this.#update(entry, 1)
  }

  remove(entry: E): void {
    if (this.#live.delete(entry)) this.#update(entry, -1)
    else this.stale.delete(entry)
  }

  shareOf(entry: E): number {
    return this.#shares.of(entry)
  }

  /** Starts a gauge, which may look only at what never changes on a live span. */
  watch(gauge: Gauge<E>): Gauge<E> {
    this.#watches.add(gauge)
    if (!this.#live.size) return gauge
    this.advance()
    for (const entry of this.#live) this.#countIfTaken(gauge, entry, 1)
    return gauge
  }

  unwatch(gauge: Gauge<E>): void {
    this.#watches.delete(gauge)
    this.#active.delete(gauge)
  }

  /**
   * For a span that may turn out to have blocked the thread from start to end. The function returned, called as it
   * ends, credits it to the gauges that take only blocking spans from others. Undefined if there is no such gauge.
   */
  mayBlock(entry: E): (() => void) | undefined {
    let before: Map<Gauge<E>, number> | undefined
    for (const gauge of this.#watches) {
      if (gauge.takesBlocking && !gauge.admits(entry)) (before ??= new Map()).set(gauge, gauge.total)
    }
    if (!before) return undefined
    const start = this.#bookedUntil
    return () => {
      const blocked = Math.min(this.#bookedUntil, entry.expiresAt) - start
      for (const [gauge, total] of before) gauge.total = Math.max(gauge.total, total + blocked)
    }
  }

  /** Starts a stretch. The function returned gives its split so far, by `gauge` or else by every span. */
  stretch(gauge: { total: number } = this.#all): () => Split {
    const start = this.advance()
    const before = gauge.total
    return () => {
      const wall = this.advance() - start
      const compile = Math.min(wall, gauge.total - before)
      return { wall, compile, run: wall - compile }
    }
  }

  #book(until: number): void {
    const from = this.#bookedUntil
    this.#bookedUntil = until
    if (!this.#all.open) return
    const wall = until - from
    const free = this.#backgroundSpans ? this.#meter!.free(from, until) : 0
    for (const gauge of this.#active) gauge.total += gauge.foreground ? wall : free
    this.#shares.book(free, wall - free)
    this.#kindTotals = undefined
  }

  #expire(time: number): void {
    const expired: E[] = []
    this.#nextExpiry = Infinity
    for (const entry of this.#live) {
      if (entry.expiresAt < time) expired.push(entry)
      else this.#nextExpiry = Math.min(this.#nextExpiry, entry.expiresAt)
    }
    for (const entry of expired.toSorted((a, b) => a.expiresAt - b.expiresAt)) {
      this.#book(Math.max(entry.expiresAt, this.#bookedUntil))
      this.remove(entry)
      this.stale.add(entry)
    }
  }

  get #backgroundSpans(): number {
    return this.#all.open - this.#all.foreground
  }

  #update(entry: E, sign: 1 | -1): void {
    let kind = this.#kinds.get(entry.kind)
    if (!kind) this.#kinds.set(entry.kind, (kind = new Gauge()))
    this.#count(this.#all, entry, sign)
    this.#count(kind, entry, sign)
    for (const gauge of this.#watches) this.#countIfTaken(gauge, entry, sign)
    this.#shares.update(entry, sign)

    if (!entry.background) return
    this.#meter ??= this.#createMeter(() => void this.advance())
    if (!this.#backgroundSpans) this.#meter.stop()
    else if (sign > 0 && this.#backgroundSpans === 1) this.#meter.start()
  }

  #countIfTaken(gauge: Gauge<E>, entry: E, sign: 1 | -1): void {
    if ((gauge.takesBlocking && entry.blocking) || gauge.admits(entry)) this.#count(gauge, entry, sign)
  }

  #count(gauge: Gauge, entry: E, sign: 1 | -1): void {
    gauge.open += sign
    if (!entry.background) gauge.foreground += sign
    if (gauge.open) this.#active.add(gauge)
    else this.#active.delete(gauge)
  }
}

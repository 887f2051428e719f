import type { Period, WaitedSplit } from '../protocol.js'
import { type Entry, type Mode, Shares } from './entries.js'
import { Curve, curveOf } from './intervals.js'
import { LateBook } from './late.js'
import type { CreateMeter, Meter } from './meters/meter.js'
import { Pauses } from './pauses.js'

/** The length of the union of some spans, as a running total. */
export class Gauge<S = never> {
  total = 0
  foreground = 0
  open = 0
  readonly admits: (span: S) => boolean
  /** It also takes any other span while that blocks the thread. */
  readonly takesBlocking: boolean

  constructor(admits: (span: S) => boolean = () => true, takesBlocking = false) {
    this.admits = admits
    this.takesBlocking = takesBlocking
  }
}

/** Why late evidence is wanted. */
export type Need = 'verdict' | 'report'

/** The time from `start` until now. */
export interface Stretch<T = WaitedSplit> {
  readonly start: number
  read(this: void): T
  /** Asks for late evidence first. That can take some ms. */
  settle(this: void, need?: Need): T
}

/** Books time to the open spans. The compile time of any stretch is the difference of two readings. It is the clock's arithmetic. */
export class Ledger<S> {
  readonly now: () => number
  /** Spans that are still open and too old to be credited. */
  readonly stale = new Set<Entry<S>>()
  readonly pauses = new Pauses()
  readonly late = new LateBook<S>()

  readonly #createMeter: CreateMeter
  #madeMeter: Meter | undefined
  readonly #shares = new Shares()
  readonly #live = new Set<Entry<S>>()
  readonly #history = new Curve()
  readonly #all = new Gauge<S>()
  readonly #kinds = new Map<string, Gauge>()
  readonly #watches = new Set<Gauge<S>>()
  readonly #active = new Set<Gauge>()
  /** The run time spent waiting for GPU work, and how often a GPU has been used. */
  readonly #gpu = { waits: 0, wait: 0, uses: 0 }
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

  /** Made when it is first needed. */
  get meter(): Meter {
    return (this.#madeMeter ??= this.#createMeter(() => void this.advance()))
  }

  get live(): ReadonlySet<Entry<S>> {
    return this.#live
  }

  /** The same for each kind. It is the same object for as long as nothing compiles. */
  get kindTotals(): ReadonlyMap<string, number> {
    return (this.#kindTotals ??= new Map(Array.from(this.#kinds, ([kind, { total }]) => [kind, total])))
  }

  /** Books the time up to now, and returns now. Call it before any reading. */
  advance(): number {
    return this.#advanceTo(this.now())
  }

  #advanceTo(time: number): number {
    const from = this.#bookedUntil
    const compileBefore = this.#all.total
    if (time > this.#nextExpiry) this.#expire(time)
    this.#book(time)
    if (this.#gpu.waits && !this.pauses.isOn) {
      this.#gpu.wait += time - from - (this.#all.total - compileBefore)
    }
    return time
  }

  /**
   * Changes how an entry earns, and returns the time. It may earn for `lifetime` ms from when it first does. The
   * change is dated `ago` ms back, but never to before the last reading.
   */
  setMode(entry: Entry<S>, mode: Mode, lifetime = Infinity, ago = 0): number {
    const time = this.#advanceTo(Math.max(this.now() - ago, this.#bookedUntil))
    this.#remove(entry)
    entry.mode = mode
    if (mode === 'queued') return time
    entry.expiresAt ??= (entry.start = time) + lifetime
    this.#nextExpiry = Math.min(this.#nextExpiry, entry.expiresAt)
    this.#live.add(entry)
    this.#update(entry, 1)
    return time
  }

  /** No stretch has the time from now until the function returned is called. */
  leaveOut(): () => void {
    const pause = this.pauses.begin(this.advance())
    return () => void (pause.to = Math.min(pause.to, this.advance()))
  }

  protected bookGpuWait(): () => void {
    const change = (by: number): void => {
      this.advance()
      this.#gpu.waits += by
      this.noteGpuUse()
    }
    change(1)
    return () => change(-1)
  }

  noteGpuUse(): void {
    this.#gpu.uses++
  }

  shareOf(entry: Entry<S>): number {
    return this.#shares.of(entry)
  }

  /** Starts a gauge, which may look only at what never changes on a live span. */
  watch(gauge: Gauge<S>): Gauge<S> {
    this.#watches.add(gauge)
    if (!this.#live.size) return gauge
    this.advance()
    for (const entry of this.#live) this.#countIfTaken(gauge, entry, 1)
    return gauge
  }

  unwatch(gauge: Gauge<S>): void {
    this.#watches.delete(gauge)
    this.#active.delete(gauge)
  }

  /**
   * For a span that may turn out to have blocked the thread from start to end. The function returned, called as it
   * ends, credits it to the gauges that take only blocking spans from others. Undefined if there is no such gauge.
   */
  mayBlock(entry: Entry<S>): (() => void) | undefined {
    let before: Map<Gauge<S>, number> | undefined
    for (const gauge of this.#watches) {
      if (gauge.takesBlocking && !gauge.admits(entry.span)) (before ??= new Map()).set(gauge, gauge.total)
    }
    if (!before) return undefined
    const start = this.#bookedUntil
    return () => {
      const blocked = Math.min(this.#bookedUntil, entry.expiresAt!) - start
      for (const [gauge, total] of before) gauge.total = Math.max(gauge.total, total + blocked)
    }
  }

  /** Starts a stretch whose compile time is by `gauge`, or else by every span. */
  stretch(gauge: Gauge<S> = this.#all, { withGpuWait = false } = {}): Stretch {
    const start = this.advance()
    const before = gauge.total
    const { wait: gpuWaitBefore, uses: gpuUsesBefore } = this.#gpu
    const read = (afterReading?: () => void): WaitedSplit => {
      const end = this.advance()
      const wall = end - start - this.pauses.lostIn({ from: start, to: end })
      const live = gauge.total - before
      const gpuWait = this.#gpu.wait - gpuWaitBefore
      // The time that fetching late evidence takes is not the stretch's.
      afterReading?.()
      const late = this.late.hasCreditSince(start) ? this.#lateBetween(start, end, gauge) : 0
      const compile = Math.min(wall, live + late)
      const split: WaitedSplit = { wall, compile, run: wall - compile }
      // The wait may have been inside a late span.
      if (withGpuWait && (gpuWait || this.#gpu.uses > gpuUsesBefore)) {
        split.gpuWait = Math.max(0, Math.min(split.run, gpuWait - late))
      }
      return split
    }
    return { start, read: () => read(), settle: (need) => read(() => this.fetchLateEvidence(need)) }
  }

  /** A ledger alone has no late sources. */
  fetchLateEvidence(_need?: Need): void {}

  /** The function returned gives the run time of any period between `time` and the last reading. */
  runTimeSince(time: number): (period: Period) => number {
    const late = curveOf(this.late.learntSince(time).flatMap(({ intervals }) => intervals))
    return (period) => Math.max(0, period.to - period.from - this.#history.growth(period) - late.growth(period))
  }

  /** What held the whole thread up is credited like a blocking span. */
  #lateBetween(start: number, end: number, gauge: Gauge<S>): number {
    const credited = this.late
      .between(start, end)
      .filter(({ span, isBackground }) => (gauge.takesBlocking && !isBackground) || gauge.admits(span))
    return credited.reduce((sum, { ms }) => sum + ms, 0)
  }

  #remove(entry: Entry<S>): void {
    if (this.#live.delete(entry)) this.#update(entry, -1)
    else this.stale.delete(entry)
  }

  #book(until: number): void {
    const from = this.#bookedUntil
    this.#bookedUntil = until
    if (this.pauses.isOn) {
      this.late.markTaken(from, until)
      return this.#history.add(from, until, until - from)
    }
    if (!this.#all.open) return
    this.late.markTaken(from, until)
    const wall = until - from
    const free = this.#backgroundSpans ? this.meter.free(from, until) : 0
    this.#history.add(from, until, this.#all.foreground ? wall : free)
    for (const gauge of this.#active) gauge.total += gauge.foreground ? wall : free
    this.#shares.book(free, wall - free)
    this.#kindTotals = undefined
  }

  #expire(time: number): void {
    const expired: Entry<S>[] = []
    this.#nextExpiry = Infinity
    for (const entry of this.#live) {
      if (entry.expiresAt! < time) expired.push(entry)
      else this.#nextExpiry = Math.min(this.#nextExpiry, entry.expiresAt!)
    }
    for (const entry of expired.toSorted((a, b) => a.expiresAt! - b.expiresAt!)) {
      this.#book(Math.max(entry.expiresAt!, this.#bookedUntil))
      this.#remove(entry)
      this.stale.add(entry)
    }
  }

  get #backgroundSpans(): number {
    return this.#all.open - this.#all.foreground
  }

  #update(entry: Entry<S>, sign: 1 | -1): void {
    let kind = this.#kinds.get(entry.kind)
    if (!kind) this.#kinds.set(entry.kind, (kind = new Gauge()))
    this.#count(this.#all, entry, sign)
    this.#count(kind, entry, sign)
    for (const gauge of this.#watches) this.#countIfTaken(gauge, entry, sign)
    this.#shares.update(entry, sign)

    if (entry.mode !== 'background') return
    if (!this.#backgroundSpans) this.meter.stop()
    else if (sign > 0 && this.#backgroundSpans === 1) this.meter.start()
  }

  #countIfTaken(gauge: Gauge<S>, entry: Entry<S>, sign: 1 | -1): void {
    if ((gauge.takesBlocking && entry.mode === 'blocking') || gauge.admits(entry.span)) this.#count(gauge, entry, sign)
  }

  #count(gauge: Gauge, entry: Entry<S>, sign: 1 | -1): void {
    gauge.open += sign
    if (entry.mode !== 'background') gauge.foreground += sign
    if (gauge.open) this.#active.add(gauge)
    else this.#active.delete(gauge)
  }
}

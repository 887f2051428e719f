import type { CreateMeter, Meter } from '../platform/meter.js'
import type { WaitedSplit } from '../protocol.js'
import { Array, Math } from '../text/builtins.js'
import type { Awaited, CpuWaitAccount } from './cpu-wait/account.js'
import { SHORTEST_WITH_WAIT, significantWait } from './cpu-wait/judged.js'
import type { Entry, Mode } from './entry.js'
import { LateBook } from './late.js'
import type { Owner } from './owner.js'
import { Shares } from './shares.js'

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

/** With `'settled'`, the late sources are asked first. That can take some ms, so it is for verdicts. */
export type ReadSplit = (evidence?: 'settled') => WaitedSplit

/** Books time to the open spans. The compile time of any stretch is the difference of two readings. */
export class Ledger<S> {
  readonly now: () => number
  /** Spans that are still open and too old to be credited. */
  readonly stale = new Set<Entry<S>>()
  readonly late = new LateBook<S>()
  /** The test worker sets it, where the system keeps count. */
  cpu: CpuWaitAccount | undefined
  /** Has the late sources hand over what they know. The bus sets it. */
  settle: () => void = () => {}

  readonly #createMeter: CreateMeter
  #madeMeter: Meter | undefined
  readonly #shares = new Shares()
  readonly #live = new Set<Entry<S>>()
  readonly #all = new Gauge<S>()
  readonly #kinds = new Map<string, Gauge>()
  readonly #watches = new Set<Gauge<S>>()
  readonly #active = new Set<Gauge>()
  readonly #awaited: Awaited = { hardware: 0, software: 0, command: 0 }
  /** The run time spent waiting for GPU work, and when a GPU was last used. */
  readonly #gpu = { wait: 0, usedAt: -Infinity }
  #bookedUntil = 0
  #nextExpiry = Infinity
  /** How many background spans need the thread's tasks. */
  #needingTasks = 0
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
    if (this.#awaited.hardware || this.#awaited.software) {
      this.#gpu.wait += time - from - (this.#all.total - compileBefore)
    }
    this.cpu?.book(time, this.#all.total, this.#awaited, this.#all.open > 0)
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

  /** The test is waiting for such a thing until the function returned is called. */
  beginWait(what: keyof Awaited): () => void {
    const change = (by: number): void => {
      this.advance()
      this.#awaited[what] += by
      if (what !== 'command') this.noteGpuUse()
    }
    change(1)
    return () => change(-1)
  }

  noteGpuUse(): void {
    this.#gpu.usedAt = this.now()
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

  /**
   * Starts a stretch. The function returned gives its split so far, by `gauge` or else by every span. With `owner`,
   * that has the owner's wait for a CPU too.
   */
  stretch(gauge: Gauge<S> = this.#all, owner?: Owner): ReadSplit {
    const start = this.advance()
    const before = gauge.total
    const gpuWaitBefore = this.#gpu.wait
    return (evidence) => {
      const end = this.advance()
      const wall = end - start
      const live = gauge.total - before
      const cpu = owner && this.cpu
      const period = { from: start, to: end }
      const mayHaveWaited = wall - live >= SHORTEST_WITH_WAIT
      // After the reading, as the time that settling takes is not the stretch's.
      if (evidence && mayHaveWaited) cpu?.settle(period)
      if (evidence) this.settle()
      const late = this.late.hasCreditSince(start) ? this.#lateBetween(start, end, gauge) : 0
      const compile = Math.min(wall, live + late)
      const run = wall - compile
      const split: WaitedSplit = { wall, compile, run }
      if (cpu?.seesWaits) {
        split.cpuWait = mayHaveWaited ? significantWait(cpu.waitIn(period, owner!, this.late.timeSince(start)), run) : 0
      }
      const gpuWait = this.#gpu.wait - gpuWaitBefore
      // The wait may have been inside a late span.
      if (owner && (gpuWait || this.#gpu.usedAt >= start)) split.gpuWait = Math.max(0, Math.min(run, gpuWait - late))
      return split
    }
  }

  /** Late evidence is of what held the whole thread up, so it is credited like a blocking span. */
  #lateBetween(start: number, end: number, gauge: Gauge<S>): number {
    const credited = this.late.between(start, end).filter(({ span }) => gauge.takesBlocking || gauge.admits(span))
    return credited.reduce((sum, { ms }) => sum + ms, 0)
  }

  #remove(entry: Entry<S>): void {
    if (this.#live.delete(entry)) this.#update(entry, -1)
    else this.stale.delete(entry)
  }

  #book(until: number): void {
    const from = this.#bookedUntil
    this.#bookedUntil = until
    if (!this.#all.open) return
    this.late.markTaken(from, until)
    const wall = until - from
    const free = this.#backgroundSpans ? this.meter.free(from, until) : 0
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
    if (entry.needsTasks) this.#needingTasks += sign
    this.meter.noteChange?.(this.#needingTasks > 0)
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

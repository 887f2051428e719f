import type { Ledger } from '../clock/ledger.js'
import type { Owner } from '../clock/owner.js'
import type { LiveSpan } from '../clock/span.js'
import { roundMs } from '../clock/text.js'
import type { Task } from '../internals/vitest.js'
import type { Timing } from '../protocol.js'
import { SpanLog } from './span-log.js'

/** Times one attempt at a test, or a suite or file, and owns the spans that it starts. */
export class TaskClock implements Owner {
  readonly task: Task
  readonly parent: TaskClock | undefined
  readonly shared: boolean
  readonly compileTimeout: number
  readonly start: number
  ended = false
  /** A test's attempt has been through its hooks; only `aroundEach` may still be running. */
  tried = false
  /** The tasks inside it that are running. */
  readonly running: TaskClock[] = []
  /** Stands for one of `running`, where there is no telling which. */
  anyRunning: TaskClock | undefined
  budget: Timing['budget']
  log: SpanLog | undefined

  readonly #ledger: Ledger<LiveSpan>
  readonly #compileAtStart: number
  readonly #kindsAtStart: ReadonlyMap<string, number>
  #open: Set<LiveSpan> | undefined
  #counts: Map<string, number> | undefined

  constructor(
    task: Task,
    parent: TaskClock | undefined,
    compileTimeout: number,
    ledger: Ledger<LiveSpan>,
    shared = false,
  ) {
    this.task = task
    this.parent = parent
    this.shared = shared
    this.compileTimeout = compileTimeout
    this.#ledger = ledger
    this.start = ledger.advance()
    this.#compileAtStart = ledger.compile
    this.#kindsAtStart = ledger.kindTotals
  }

  get openSpans(): LiveSpan[] {
    return this.#open ? [...this.#open] : []
  }

  onSpanStart(span: LiveSpan): void {
    this.#open ??= new Set()
    this.#open.add(span)
  }

  onSpanEnd(span: LiveSpan): void {
    if (this.#open?.delete(span)) this.#count(span)
  }

  /** Counts the spans that are still open, and hands the counts up. */
  end(): void {
    this.ended = true
    for (const span of this.#open ?? []) this.#count(span)
    this.#open = undefined
    if (!this.#counts || !this.parent) return
    for (const [kind, count] of this.#counts) this.parent.#add(kind, count)
  }

  getLog(): SpanLog {
    return (this.log ??= new SpanLog())
  }

  /** The times are the realm's, whoever compiled. The counts are its own. */
  timing(): Timing {
    const wall = roundMs(this.#ledger.advance() - this.start)
    const compile = Math.min(wall, roundMs(this.#ledger.compile - this.#compileAtStart))
    const timing: Timing = { wall, compile, run: roundMs(wall - compile), count: 0, byKind: {} }
    if (this.budget) timing.budget = { limit: roundMs(this.budget.limit), used: roundMs(this.budget.used) }
    const kinds = this.#ledger.kindTotals
    if (kinds === this.#kindsAtStart && !this.#counts && !this.#open) return timing

    const counts = new Map(this.#counts)
    for (const { kind, counted } of this.#open ?? []) counts.set(kind, (counts.get(kind) ?? 0) + Number(counted))
    const rows = [...new Set([...kinds.keys(), ...counts.keys()])].map((kind) => {
      const ms = Math.min(compile, roundMs((kinds.get(kind) ?? 0) - (this.#kindsAtStart.get(kind) ?? 0)))
      return [kind, { ms, count: counts.get(kind) ?? 0 }] as const
    })
    timing.byKind = Object.fromEntries(rows.filter(([, { ms, count }]) => ms || count))
    timing.count = rows.reduce((sum, [, { count }]) => sum + count, 0)
    return timing
  }

  #count({ kind, counted }: LiveSpan): void {
    if (counted) this.#add(kind, 1)
  }

  #add(kind: string, count: number): void {
    this.#counts ??= new Map()
    this.#counts.set(kind, (this.#counts.get(kind) ?? 0) + count)
  }
}

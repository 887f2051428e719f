// This folder follows the run of one test file. `task-events.ts` turns Vitest's events into attempts, and `owners.ts`
// knows which attempt the running code belongs to. An attempt owns its spans, its deadlines (`limits.ts`) and its
// budgets (`budgets/`). When it fails, `failures.ts` adds where the time went. When it ends, `file-session.ts` writes
// its timing into the task's `meta`, which Vitest carries to the reporter.

import type { Clock } from '../clock/clock.js'
import type { DeadlineResult } from '../clock/deadline.js'
import type { Need, Stretch } from '../clock/ledger.js'
import type { Owner } from '../clock/owner.js'
import { isCounted, type LiveSpan, type SpanSnapshot } from '../clock/span.js'
import type { WorkerContext } from '../context.js'
import type { LimitFacts, Timing, WaitedSplit, WorkerSettings } from '../protocol.js'
import { msIn } from '../timeline/track.js'
import { roundMs } from '../util/format.js'
import type { Task } from '../vitest/types.js'
import { BudgetState } from './budgets/state.js'
import { compileTimeoutOf, failsOnRecompile } from './meta.js'
import { SpanLog } from './span-log.js'

/** A timeout whose error has not been seen yet. */
export interface Expiry {
  subject: LimitFacts['subject']
  timeout: number
  /** Set if the limit that was reached was `compileTimeout`, and not the timeout. */
  compileTimeout: number | undefined
  lines: () => string[]
  wasBusy?: boolean
  /** The code ended during the look at it. If it threw, Vitest 5 keeps that error in the place of the timeout's. */
  mayBeReplaced?: boolean
}

/** In ms. With less run time, a task is not worth the cost of late evidence. Loading any file takes some 20 ms. */
const SLOW = { task: 20, file: 100 }

/** The most warnings that are kept for one test, which may break a budget in a loop. */
const MOST_WARNINGS = 10

/** One attempt at a test, or the one run of a suite or file. It owns the spans that it starts. */
export class Attempt implements Owner {
  readonly task: Task
  readonly parent: Attempt | undefined
  readonly context: WorkerContext
  readonly settings: WorkerSettings
  readonly clock: Clock
  readonly shared: boolean
  readonly compileTimeout: number
  readonly start: number
  readonly budgets = new BudgetState()

  readonly #running = new Set<Attempt>()
  #ended = false
  #explainedErrors: Set<number> | undefined
  #tried = false
  #sharedOwner: Attempt | undefined
  #log: SpanLog | undefined
  #expiries: Expiry[] | undefined
  #lastExpiredWait: DeadlineResult | undefined
  readonly #stretch: Stretch
  #open: Set<LiveSpan> | undefined
  #counts: Map<string, number> | undefined

  constructor(task: Task, parent: Attempt | undefined, context: WorkerContext, shared = false) {
    const { settings } = context
    this.context = context
    this.clock = context.clock
    this.task = task
    this.parent = parent
    this.shared = shared
    this.settings = settings
    this.compileTimeout = compileTimeoutOf(task, settings)
    this.start = this.clock.now()
    this.#stretch = this.startStretch({ mayBlock: false })
    if (parent && !shared) parent.#running.add(this)
  }

  get ended(): boolean {
    return this.#ended
  }

  /** A test's attempt has been through its hooks; only `aroundEach` may still be running. */
  get tried(): boolean {
    return this.#tried
  }

  /** The attempts that are running directly inside this one. */
  get running(): ReadonlySet<Attempt> {
    return this.#running
  }

  /** Of a suite or file: the owner that stands for one of `running`, where there is no telling which. */
  get sharedOwner(): Attempt | undefined {
    return this.#sharedOwner
  }

  /** The task's spans for the reports. Those of earlier attempts stay in the log, as they do in the file's totals. */
  get log(): SpanLog | undefined {
    return this.#log
  }

  /** The indices, in the task's list of errors, of those that have been dealt with. */
  get explainedErrors(): Set<number> {
    return (this.#explainedErrors ??= new Set())
  }

  /** Whether this attempt has started a span, or has had a timeout. */
  get isUsed(): boolean {
    return this.#open !== undefined || this.#expiries !== undefined
  }

  get hasTimedOut(): boolean {
    return this.#expiries !== undefined
  }

  /** Whether this is an attempt at a test whose body is running or still to come. */
  get hasBodyToJudge(): boolean {
    return this.task.type === 'test' && !this.ended && !this.budgets.bodyEnded
  }

  /** The attempt's spans that are still open. Undefined if it has never started one. */
  get openSpans(): ReadonlySet<LiveSpan> | undefined {
    return this.#open
  }

  /**
   * Starts a stretch whose splits include the waits for a CPU and for the GPU. With `mayBlock`, a page may make a
   * blocking request to settle it.
   */
  startStretch({ mayBlock = true } = {}): Stretch {
    const stretch = this.clock.stretch(undefined, { withGpuWait: true })
    return this.context.cpu?.follow(stretch, this, mayBlock) ?? stretch
  }

  /** Call this for a limit that was kept. It notes whether that was only because the wait for a CPU was excused. */
  noteHeld({ run }: WaitedSplit, limit: number): void {
    if (run > limit && !this.shared) this.getLog().saved.savedFromLoad = true
  }

  /** A breakpoint stretches any time, so no time budget fails while a debugger may be attached. */
  get isEnforcing(): boolean {
    return this.settings.enforceBudgets && !this.context.inspector.isOpen()
  }

  /** Call this for a broken time budget. True if that fails the test; otherwise the first of `lines` is a warning. */
  enforces(lines: () => string[]): boolean {
    if (this.isEnforcing) return true
    const { warnings } = (this.shared ? this.parent! : this).getLog()
    if (warnings.length < MOST_WARNINGS) warnings.push(lines()[0]!)
    return false
  }

  /** Notes a recompile for `failOnRecompile`. One with a shared owner may be any running test's, so each gets it. */
  noteRecompile(span: SpanSnapshot): void {
    if (this.task.type === 'test') {
      if (failsOnRecompile(this.task, this.settings)) this.budgets.noteRecompile(span)
    } else if (span.owner?.shared) {
      for (const attempt of (this.shared ? this.parent! : this).running) attempt.noteRecompile(span)
    }
  }

  /** Takes over what outlives an attempt at the same test. */
  follow(earlier: Attempt): void {
    this.#log = earlier.#log
    this.#explainedErrors = earlier.#explainedErrors
    this.#log?.startAttempt()
    this.budgets.follow(earlier.budgets, this.task.result?.errors ?? [])
  }

  markTried(): void {
    this.#tried = true
  }

  renewSharedOwner(): void {
    this.#sharedOwner = new Attempt(this.task, this, this.context, true)
  }

  /** A poll or a browser action has timed out. The test may expect that, so nothing is said unless it fails. */
  noteExpiredWait(result: DeadlineResult): void {
    this.#lastExpiredWait = result
  }

  get lastExpiredWait(): DeadlineResult | undefined {
    return this.#lastExpiredWait
  }

  noteExpiry(expiry: Expiry): void {
    this.#expiries ??= []
    this.#expiries.push(expiry)
  }

  /** A timeout that has been decided, and whose error has not been seen yet. */
  get pendingExpiry(): Expiry | undefined {
    return this.#expiries?.at(-1)
  }

  /**
   * Removes and returns the expiry of a limit of `timeout` ms. Where several tests were running, it lies with the
   * shared owner of a suite around them.
   */
  takeExpiry(timeout: number): Expiry | undefined {
    const holders: Attempt[] = [this]
    for (let outer = this.parent; outer; outer = outer.parent) holders.push(outer.#sharedOwner!)
    for (const holder of holders) {
      const index = holder.#expiries?.findIndex((expiry) => expiry.timeout === timeout) ?? -1
      if (index >= 0) return holder.#expiries!.splice(index, 1)[0]
    }
    return undefined
  }

  onSpanStart(span: LiveSpan): void {
    this.#open ??= new Set()
    this.#open.add(span)
  }

  onSpanEnd(span: LiveSpan): void {
    if (this.#open?.delete(span) && isCounted(span)) this.#count(span.kind, 1)
  }

  /** Counts the spans that are still open, and hands the counts up. */
  end(): void {
    this.#ended = true
    if (this.parent) this.parent.#running.delete(this)
    if (this.#open) for (const span of this.#open) this.onSpanEnd(span)
    if (this.#counts && this.parent) for (const [kind, count] of this.#counts) this.parent.#count(kind, count)
  }

  getLog(): SpanLog {
    return (this.#log ??= new SpanLog(this.settings.reference !== undefined))
  }

  /** The attempt's timing so far. The times include every span in the realm, and the counts only the attempt's own. */
  timing(need: Need = this.settings.reference ? 'verdict' : 'report'): Timing {
    const first = this.#stretch.read()
    const isJudged = this.parent || this.settings.reference
    const split = first.run >= (isJudged ? SLOW.task : SLOW.file) ? this.#stretch.settle(need) : first
    const wall = roundMs(split.wall)
    const compile = roundMs(split.compile)
    const timing: Timing = { wall, compile, run: roundMs(wall - compile), count: 0, byKind: {} }
    if (split.cpuWait !== undefined) timing.cpuWait = Math.min(timing.run, roundMs(split.cpuWait))
    if (split.gpuWait !== undefined) timing.gpuWait = Math.min(timing.run, roundMs(split.gpuWait))
    this.budgets.addTo(timing)
    if (!compile && !this.#counts && !this.#open) return timing

    const { byKind } = this.clock.timeline
    const counts = new Map(this.#counts)
    for (const span of this.#open ?? []) counts.set(span.kind, (counts.get(span.kind) ?? 0) + Number(isCounted(span)))
    const rows = [...new Set([...Object.keys(byKind), ...counts.keys()])].map((kind) => {
      const ms = Math.min(compile, roundMs(msIn(byKind[kind], { from: this.start, to: Infinity })))
      return [kind, { ms, count: counts.get(kind) ?? 0 }] as const
    })
    timing.byKind = Object.fromEntries(rows.filter(([, { ms, count }]) => ms || count))
    timing.count = rows.reduce((sum, [, { count }]) => sum + count, 0)
    return timing
  }

  #count(kind: string, count: number): void {
    this.#counts ??= new Map()
    this.#counts.set(kind, (this.#counts.get(kind) ?? 0) + count)
  }
}

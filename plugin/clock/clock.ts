// The clock turns compiles into compile time. A source opens a span (`span.ts`) for each compile, and the clock gives
// it an owner (`owner.ts`) and a parent (`nesting.ts`). The ledger (`ledger.ts`), which the clock extends, writes the
// time of open spans to the timeline; a background span earns only while a meter (`meters/`) finds the thread free.
// Deadlines (`deadline.ts`) and recorders (`recorder.ts`) read the result for timeouts and budgets.

import type { Period } from '../protocol.js'
import { intersection, type Interval, totalOf } from '../timeline/intervals.js'
import { Sites, type SourceMaps } from '../util/call-site.js'
import type { Undo } from '../util/patch.js'
import { inNode } from '../util/place.js'
import { now } from '../util/realm.js'
import { GpuWorkList } from './gpu-work.js'
import { rulesOf } from './kinds.js'
import { Ledger, type Need } from './ledger.js'
import { nodeMeter } from './meters/event-loop.js'
import { pageMeter } from './meters/heartbeat.js'
import type { CreateMeter } from './meters/meter.js'
import { nearestOpen, Nesting } from './nesting.js'
import { encloses, type Owner } from './owner.js'
import { Entry, isCounted, type LiveSpan, type Mode, type SpanFacts, type SpanInit, type SpanSnapshot } from './span.js'
import { TestFile } from './test-file.js'

export interface Subscriber {
  onStart?(span: LiveSpan): void
  onShift?(span: LiveSpan): void
  onEnd?(span: LiveSpan, ended: SpanSnapshot): void
  /** Called as code starts to wait for GPU work. The function returned is called as the wait ends. */
  onGpuWait?(isHardware: boolean): () => void
}

/** A span that is handed over after it has ended. It may have gaps. */
export interface LateSpan {
  init: SpanInit
  intervals: Interval[]
  /** The work went on in the background, and did not hold the thread up. */
  isBackground?: boolean
  /** For a compile in a Worker: who owns the Worker, and when the compile ran, whether or not that is credited. */
  worker?: { owner: Owner | undefined; period: Period }
}

/**
 * A source of late evidence, such as V8's trace. It returns the spans that it has learnt of since its last answer. If
 * that is costly and no verdict needs it, the source may return undefined and answer later.
 */
export type LateSource = (need: Need) => LateSpan[] | undefined

export interface ClockParts {
  now?: () => number
  createMeter?: CreateMeter
  nesting?: Nesting<LiveSpan>
  /** Gives the test file that is running. */
  currentFile?: () => TestFile | undefined
  sourceMaps?: SourceMaps
}

/** Opens and closes spans, books their time, and tells the subscribers. A realm has one. */
export class Clock extends Ledger {
  readonly nesting: Nesting<LiveSpan>
  readonly sites: Sites
  readonly gpuWork = new GpuWorkList()
  /** The kinds that a source is watching for. */
  readonly watchedKinds = new Set(['custom', 'warmup'])

  readonly #currentFile: () => TestFile | undefined
  readonly #subscribed = new Set<Subscriber>()
  #listed: readonly Subscriber[] | undefined
  readonly #lateSources = new Set<LateSource>()
  #settling = false
  #lastId = 0

  constructor(parts: ClockParts = {}) {
    super(parts.now ?? now, parts.createMeter ?? (inNode ? nodeMeter : pageMeter))
    this.nesting = parts.nesting ?? new Nesting()
    this.#currentFile = parts.currentFile ?? (() => undefined)
    this.sites = new Sites(() => this.file?.rules.path, parts.sourceMaps)
  }

  get file(): TestFile | undefined {
    return this.#currentFile()
  }

  /** The owner of the running code or, given one of Node's timers, of the code that set it. */
  findOwner(timer?: object): Owner | undefined {
    return this.file?.rules.findOwner(timer)
  }

  addLateSource(source: LateSource): Undo {
    if (!this.#lateSources.size) this.lateSince = this.advance()
    this.#lateSources.add(source)
    return () => {
      this.#lateSources.delete(source)
      if (!this.#lateSources.size) this.lateSince = Infinity
    }
  }

  subscribe(subscriber: Subscriber): void {
    this.#subscribed.add(subscriber)
    this.#listed = undefined
  }

  unsubscribe(subscriber: Subscriber): void {
    this.#subscribed.delete(subscriber)
    this.#listed = undefined
  }

  /** A copy, so that a subscriber may come or go while an event is being sent. */
  get #subscribers(): readonly Subscriber[] {
    return (this.#listed ??= [...this.#subscribed])
  }

  /** Opens a span. Subscribers are told before it starts to earn, so that their own work is never compile time. */
  open(init: SpanInit, mode: Mode, fingerprint?: string, owner = this.findOwner()): LiveSpan {
    // A span that another test opened is never the parent.
    const parent = this.nesting.current((outer) => encloses(outer.owner, owner))
    const { stepOf, kind, callSite = stepOf?.callSite } = init
    const warm = rulesOf(kind).warmsUp === true || parent?.warm === true
    const facts: SpanFacts = {
      ...init,
      id: ++this.#lastId,
      owner,
      callSite,
      warm,
      first: stepOf?.first,
      parentId: parent?.id,
    }
    if (stepOf?.ignored || this.file?.rules.isIgnored?.(facts)) facts.ignored = true
    const span = Object.assign(facts, { parent, open: true }) as LiveSpan
    span.entry = new Entry(span, this.now(), parent?.entry)
    if (parent && init.counting === 'always' && !span.ignored) parent.hasCountedInside = true
    if (fingerprint) this.identify(span, fingerprint)
    for (const subscriber of this.#subscribers) subscriber.onStart?.(span)
    this.shift(span, mode)
    return span
  }

  /**
   * Changes how an open span earns, as of now or of `ago` ms back. A span that has been queued since it was opened
   * takes that time as its start.
   */
  shift(span: LiveSpan, mode: Mode, ago = 0): void {
    if (!span.open || mode === span.entry.mode) return
    this.setMode(span.entry, mode, span.owner?.compileTimeout, ago)
    for (const subscriber of this.#subscribers) subscriber.onShift?.(span)
  }

  close(span: LiveSpan, error?: unknown): void {
    if (!span.open) return
    this.#end(span, this.setMode(span.entry, 'queued'), error)
  }

  /** Closes the open spans of a source whose hook has failed, and so may never close them itself. */
  closeSpansOf(kinds: readonly string[]): void {
    for (const { span } of this.live) if (!span.declared && kinds.includes(span.kind)) this.close(span)
  }

  /** The test is waiting for GPU work until the function returned is called. */
  beginGpuWait(isHardware: boolean): () => void {
    const ends = [this.bookGpuWait(), ...this.#subscribers.map((each) => each.onGpuWait?.(isHardware))]
    return () => ends.forEach((end) => end?.())
  }

  /** Credits the plugin's own set-up as compile time, for `longest` ms at most. No subscriber hears of it. */
  creditAsCompileTime<T>(kind: string, setUp: () => T, longest = Infinity): T {
    const entry = new Entry({ kind, ignored: true } as LiveSpan, this.now())
    this.setMode(entry, 'blocking', longest)
    try {
      return setUp()
    } finally {
      this.setMode(entry, 'queued')
    }
  }

  #end(span: LiveSpan, end: number, error?: unknown): void {
    span.open = false
    span.entry.within = undefined

    const parent = (span.parent = nearestOpen(span.parent))
    if (parent && (isCounted(span) || span.hasCountedInside)) parent.hasCountedInside = true
    // A declared span that outlived its parent only overlapped it.
    if (span.declared) span.parentId = parent?.id
    span.ended = this.snapshot(span, end, error)
    // A span that never began to earn cannot explain a slow test.
    if (span.entry.expiresAt !== undefined) this.file?.longest.add(span.ended)
    for (const subscriber of this.#subscribers) subscriber.onEnd?.(span, span.ended)
  }

  /** Has the late sources hand over what they know. */
  override fetchLateEvidence(need: Need = 'verdict'): void {
    if (!this.#lateSources.size || this.#settling) return
    this.#settling = true // a listener may judge a budget
    const asked = this.advance()
    try {
      const answers = Array.from(this.#lateSources, (source) => source(need))
      for (const span of answers.flatMap((spans) => spans ?? [])) this.#addLate(span)
      if (!answers.includes(undefined)) this.lateSince = asked
    } finally {
      this.#settling = false
    }
  }

  /**
   * Opens and ends spans for a piece of late evidence. Quick tests never fetch such evidence, so some of it is older
   * than the running task. That part goes to the suite or file around the task.
   */
  #addLate(late: LateSpan): void {
    const { init, intervals, worker } = late
    let left = this.unclaimed(intervals)
    if (worker) {
      if (left.length || init.inWorker?.isModule) this.#openLate(late, left, worker.period, worker.owner)
      return
    }
    for (let owner = this.findOwner(); left.length; owner = owner?.parent) {
      const since = owner?.parent ? owner.start : -Infinity
      const own = intersection(left, [[since, Infinity]])
      left = intersection(left, [[-Infinity, since]])
      if (own.length) this.#openLate(late, own, { from: own[0]![0], to: own.at(-1)![1] }, owner)
    }
  }

  #openLate(
    { init, isBackground }: LateSpan,
    intervals: Interval[],
    { from, to }: Period,
    owner: Owner | undefined,
  ): void {
    const span = this.open({ ...init, late: true }, 'queued', undefined, owner)
    Object.assign(span.entry, { start: from, expiresAt: Infinity, ms: totalOf(intervals) })
    this.bookLate(span, intervals, !isBackground)
    this.#end(span, to)
  }

  snapshot(span: LiveSpan, end?: number, error?: unknown): SpanSnapshot {
    if (span.ended) return span.ended
    const { entry, parent: _parent, open: _open, ...facts } = span
    return Object.assign(facts, { start: entry.start, end, ms: this.shareOf(entry), error })
  }

  /** The open spans that have begun to earn, oldest first. */
  openSpans(wanted: (span: LiveSpan) => boolean = () => true): SpanSnapshot[] {
    const entries = [...this.stale, ...this.live].filter(({ span }) => wanted(span))
    return entries.toSorted((a, b) => a.start - b.start).map(({ span }) => this.snapshot(span))
  }

  /**
   * Gives a span the hash of its source text, and marks it as a recompile if the file has compiled that before.
   * `device` tells GPU devices and contexts apart.
   */
  identify(span: LiveSpan, fingerprint: string, device = 0): void {
    span.fingerprint = fingerprint
    if (!span.ignored) span.first = this.file?.findFirst(`${fingerprint} ${device} ${span.kind}`, span) ?? span.first
  }
}

import { pageMeter } from '../platform/meter-heartbeat.js'
import { nodeMeter } from '../platform/meter-node.js'
import { nearestOpen, Nesting } from '../platform/nesting.js'
import type { Undo } from '../platform/patch.js'
import { inNode } from '../platform/place.js'
import { now } from '../platform/realm.js'
import { Object } from '../text/builtins.js'
import { Entry, type Mode } from './entry.js'
import { GpuWorkList } from './gpu-work.js'
import { rulesOf } from './kinds.js'
import { intersection, type Interval, totalOf } from './late.js'
import { Ledger } from './ledger.js'
import { LongestSpans } from './longest.js'
import { encloses, isLaterAttempt, type Owner } from './owner.js'
import type { SourceTexts } from './source-texts.js'
import {
  type FirstCompile,
  isCounted,
  type LiveSpan,
  type SpanFacts,
  type SpanInit,
  type SpanSnapshot,
} from './span.js'

export interface Subscriber {
  onStart?(span: LiveSpan): void
  onShift?(span: LiveSpan): void
  onEnd?(span: LiveSpan, ended: SpanSnapshot): void
  /** The function returned is called as the wait ends. */
  onGpuWait?(isHardware: boolean): () => void
}

/** A span that is handed over after it has ended. It may have gaps. */
export interface LateSpan {
  init: SpanInit
  intervals: Interval[]
}

/** Gives all that it has learnt since it was last called. */
export type LateSource = () => LateSpan[]

/** Past this many distinct sources in a file, a recompile is still caught but the first compile's site is not kept. */
const FIRST_SITES = 20_000

/** Opens and closes spans, keeps the ledger in step with them, and tells the subscribers. */
export class Bus {
  readonly ledger: Ledger<LiveSpan>
  readonly nesting: Nesting<LiveSpan>
  readonly gpuWork = new GpuWorkList()
  /** The kinds that a source is watching for. */
  readonly watchedKinds = new Set(['custom', 'warmup'])
  /** Who is running now. The test worker sets it. */
  findOwner: () => Owner | undefined = () => undefined
  /** The option `ignore`, and with `keepSources` the texts. The test worker sets them for each file. */
  isIgnored: ((init: SpanInit) => boolean) | undefined
  sourceTexts: SourceTexts | undefined
  /** Outside Vitest nobody asks, so nothing is kept. */
  longest: LongestSpans | undefined

  readonly #subscribed = new Set<Subscriber>()
  #listed: readonly Subscriber[] | undefined
  #compiled: Map<string, FirstCompile> | undefined
  readonly #lateSources = new Set<LateSource>()
  #settling = false
  #lastId = 0

  constructor(ledger: Ledger<LiveSpan>, nesting = new Nesting<LiveSpan>()) {
    this.ledger = ledger
    this.nesting = nesting
    ledger.settle = () => this.#settle()
  }

  addLateSource(source: LateSource): Undo {
    if (!this.#lateSources.size) this.ledger.late.restart(this.ledger.advance())
    this.#lateSources.add(source)
    return () => {
      this.#lateSources.delete(source)
      if (!this.#lateSources.size) this.ledger.late.restart(Infinity)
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

  /** Subscribers are told outside the span, so that their own work is never compile time. */
  open(init: SpanInit, mode: Mode, fingerprint?: string, owner = this.findOwner()): LiveSpan {
    // What another test opened is never the parent.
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
    if (stepOf?.ignored || this.isIgnored?.(facts)) facts.ignored = true
    const span = Object.assign(facts, { parent, open: true }) as LiveSpan
    span.entry = new Entry(span, kind, this.ledger.now(), parent?.entry)
    if (parent && init.counting === 'always' && !span.ignored) parent.hasCountedInside = true
    if (fingerprint) this.identify(span, fingerprint)
    for (const subscriber of this.#subscribers) subscriber.onStart?.(span)
    this.shift(span, mode)
    return span
  }

  /** Changes how an open span earns. One that has been queued from the outset starts now, or `ago` ms back. */
  shift(span: LiveSpan, mode: Mode, ago = 0): void {
    if (!span.open || mode === span.entry.mode) return
    this.ledger.setMode(span.entry, mode, span.owner?.compileTimeout, ago)
    for (const subscriber of this.#subscribers) subscriber.onShift?.(span)
  }

  close(span: LiveSpan, error?: unknown, beforeSubscribers?: () => void): void {
    if (!span.open) return
    const end = this.ledger.setMode(span.entry, 'queued')
    beforeSubscribers?.()
    this.#end(span, end, error)
  }

  /** The test is waiting for GPU work until the function returned is called. */
  beginGpuWait(isHardware: boolean): () => void {
    const ends = [this.ledger.beginGpuWait(), ...this.#subscribers.map((each) => each.onGpuWait?.(isHardware))]
    return () => ends.forEach((end) => end?.())
  }

  /** Credits the plugin's own set-up, for `longest` ms at most. It gets no span, so nobody hears of it. */
  takeOffTheClock<T>(kind: string, setUp: () => T, longest = Infinity): T {
    const entry = new Entry({ kind, ignored: true } as LiveSpan, kind, this.ledger.now())
    this.ledger.setMode(entry, 'blocking', longest)
    try {
      return setUp()
    } finally {
      this.ledger.setMode(entry, 'queued')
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
    // One that never began to earn explains nothing.
    if (span.entry.expiresAt !== undefined) this.longest?.add(span.ended)
    for (const subscriber of this.#subscribers) subscriber.onEnd?.(span, span.ended)
  }

  #settle(): void {
    if (!this.#lateSources.size || this.#settling) return
    this.#settling = true // a listener may judge a budget
    const asked = this.ledger.advance()
    try {
      for (const source of this.#lateSources) for (const span of source()) this.#addLate(span)
      this.ledger.late.restart(asked)
    } finally {
      this.#settling = false
    }
  }

  /** Quick tests never settle, so some evidence is older than the running task. That part goes to the one around it. */
  #addLate({ init, intervals }: LateSpan): void {
    const time = this.ledger.advance()
    let left = this.ledger.late.unclaimed(intervals, time)
    for (let owner = this.findOwner(); left.length; owner = owner?.parent) {
      const since = owner?.parent ? owner.start : -Infinity
      const own = intersection(left, [[since, time]])
      left = intersection(left, [[-Infinity, since]])
      if (!own.length) continue
      const span = this.open({ ...init, late: true }, 'queued', undefined, owner)
      Object.assign(span.entry, { start: own[0]![0], expiresAt: Infinity, ms: totalOf(own) })
      this.ledger.late.claim({ span, kind: span.kind, intervals: own }, time)
      this.#end(span, own.at(-1)![1])
    }
  }

  snapshot(span: LiveSpan, end?: number, error?: unknown): SpanSnapshot {
    if (span.ended) return span.ended
    const { entry, parent: _parent, open: _open, ...facts } = span
    return Object.assign(facts, { start: entry.start, end, ms: this.ledger.shareOf(entry), error })
  }

  /** The open spans that have begun to earn, oldest first. */
  openSpans(wanted: (span: LiveSpan) => boolean = () => true): SpanSnapshot[] {
    const entries = [...this.ledger.stale, ...this.ledger.live].filter(({ span }) => wanted(span))
    return entries.toSorted((a, b) => a.start - b.start).map(({ span }) => this.snapshot(span))
  }

  /** Gives a span its source's hash. `device` tells GPU devices and contexts apart. */
  identify(span: LiveSpan, fingerprint: string, device = 0): void {
    span.fingerprint = fingerprint
    if (!this.#compiled || span.ignored) return
    const key = `${fingerprint} ${device} ${span.kind}`
    const first = this.#compiled.get(key)
    if (first && !isLaterAttempt(span.owner, first.owner)) {
      span.first = first
      return
    }
    const callSite = this.#compiled.size < FIRST_SITES ? span.callSite?.release() : undefined
    this.#compiled.set(key, { callSite, owner: span.owner })
  }

  /** Starts looking for recompiles afresh. Outside Vitest nobody asks, so nothing is remembered. */
  startFile(): void {
    this.#compiled = new Map()
    this.longest = new LongestSpans()
  }
}

export const bus = new Bus(new Ledger(now, inNode ? nodeMeter : pageMeter))

import type { CallSite } from './call-site.js'
import { Ledger } from './ledger.js'
import { browserMeter } from './meter-browser.js'
import { nodeMeter } from './meter-node.js'
import { nearestOpen, Nesting } from './nesting.js'
import { isLaterAttempt, type Owner } from './owner.js'
import { builtin, now, shared } from './realm.js'
import { LiveSpan, type Mode, type SpanInit } from './span.js'

export interface Subscriber {
  onStart?(span: LiveSpan): void
  onEnd?(span: LiveSpan): void
}

/** Past this many distinct sources in a file, a recompile is still caught but the first compile's site is not kept. */
const FIRST_SITES = 20_000

/** Opens and closes spans, keeps the ledger in step with them, and tells the subscribers. */
export class Bus {
  readonly ledger: Ledger<LiveSpan>
  readonly nesting: Nesting<LiveSpan>
  /** Who is running now. The test worker sets it. */
  findOwner: () => Owner | undefined = () => undefined

  // Replaced, never changed, so that a subscriber may come or go while an event is being sent.
  #subscribers: readonly Subscriber[] = []
  #compiled: Map<string, { callSite?: CallSite; owner?: Owner }> | undefined
  #lastId = 0

  constructor(ledger: Ledger<LiveSpan>, nesting = new Nesting<LiveSpan>()) {
    this.ledger = ledger
    this.nesting = nesting
  }

  subscribe(subscriber: Subscriber): () => void {
    this.#subscribers = [...this.#subscribers, subscriber]
    return () => {
      this.#subscribers = this.#subscribers.filter((other) => other !== subscriber)
    }
  }

  /** Subscribers are told outside the span, so that their own work is never compile time. */
  open(init: SpanInit, fingerprint?: string): LiveSpan {
    const owner = this.findOwner()
    const span = new LiveSpan(++this.#lastId, init, owner, this.nesting.current(owner))
    if (span.parent && span.counting === 'always') span.parent.hasCountedInside = true
    if (fingerprint) this.identify(span, fingerprint)
    span.start = this.ledger.now()
    for (const subscriber of this.#subscribers) subscriber.onStart?.(span)
    this.shift(span, init.mode)
    return span
  }

  /** Changes how an open span earns. One that has been queued from the outset starts now. */
  shift(span: LiveSpan, mode: Mode): void {
    if (!span.open || mode === span.mode) return
    const time = this.ledger.advance()
    this.ledger.remove(span)
    if (!span.begun) {
      span.begun = true
      span.start = time
      span.expiresAt = time + (span.owner?.compileTimeout ?? Infinity)
    }
    span.mode = mode
    span.blocking = mode === 'blocking'
    span.background = mode === 'background'
    if (mode !== 'queued') this.ledger.add(span)
  }

  close(span: LiveSpan, error?: unknown, beforeSubscribers?: () => void): void {
    if (!span.open) return
    span.end = this.ledger.advance()
    beforeSubscribers?.()
    this.ledger.remove(span)
    span.open = false
    span.error = error
    span.within = undefined

    const parent = (span.parent = nearestOpen(span.parent))
    if (parent && (span.counted || span.hasCountedInside)) parent.hasCountedInside = true
    // A declared span that outlived its parent only overlapped it.
    if (span.declared) span.parentId = parent?.id
    for (const subscriber of this.#subscribers) subscriber.onEnd?.(span)
  }

  /** Gives a span its source's hash. `device` tells GPU devices and contexts apart. */
  identify(span: LiveSpan, fingerprint: string, device = 0): void {
    span.fingerprint = fingerprint
    if (!this.#compiled) return
    const key = `${fingerprint} ${device} ${span.kind}`
    const first = this.#compiled.get(key)
    if (first && !isLaterAttempt(span.owner, first.owner)) return void (span.first = first)
    const callSite = this.#compiled.size < FIRST_SITES ? span.callSite?.release() : undefined
    this.#compiled.set(key, { callSite, owner: span.owner })
  }

  /** Starts looking for recompiles afresh. Outside Vitest nobody asks, so nothing is remembered. */
  startFile(): void {
    this.#compiled = new Map()
  }
}

export const bus = shared('bus', () => new Bus(new Ledger(now, builtin ? nodeMeter : browserMeter)))

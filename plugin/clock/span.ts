// A span has three forms: the open one, its entry in the ledger, and a snapshot, which is all that is kept of it.
import type { CallSite } from '../util/call-site.js'
import type { Nested } from './nesting.js'
import type { Owner } from './owner.js'

/** Whether a span counts as a compile. A `leaf` span counts unless a counted span lies inside it. */
export type Counting = 'always' | 'leaf' | 'never'

/** What the opener of a span says about it. */
export interface SpanInit {
  kind: string
  label: string
  counting: Counting
  callSite?: CallSite
  /** The user opened the span, so it must not outlive its test. */
  declared?: boolean
  /** No test is to blame for the span, so no assertion sees it. */
  ignored?: boolean
  /**
   * Assertions see this span only if they name its kind. A span that the user declares with that kind is still seen.
   */
  onlyByName?: boolean
  /** The span was handed over after it had ended. */
  late?: boolean
  /**
   * Set for a compile in a Worker. Not every pool can see those, so the span adds nothing to a task's count, though the
   * matchers do count a module (`isModule`). No budget credits a Worker from an earlier test (`isLeftover`).
   */
  inWorker?: { isModule: boolean; isLeftover: boolean }
  data?: unknown
  /** The compile that this is a step of. */
  stepOf?: SpanFacts
}

/** Where a source was first compiled. */
export interface FirstCompile {
  callSite?: CallSite
  owner?: Owner
}

export interface SpanFacts extends SpanInit {
  readonly id: number
  readonly owner: Owner | undefined
  /** The span is that of `precompile`, or lies inside it. */
  readonly warm: boolean
  parentId: number | undefined
  fingerprint?: string
  /** Set on a recompile and its steps. */
  first: FirstCompile | undefined
  hasCountedInside?: boolean
}

/**
 * How a span earns. `blocking` and `foreground` count whole, and `blocking` also holds the thread, so that it stalls
 * bystanders too. `background` counts while the thread is free. `queued` may be waiting for other work, and earns
 * nothing.
 */
export type Mode = 'queued' | 'blocking' | 'foreground' | 'background'

/** The ledger's account of one span. */
export class Entry {
  readonly span: LiveSpan
  /** The entry of the span around this one. The link must not change while this span is earning. */
  within: Entry | undefined
  mode: Mode = 'queued'
  /** When the span began to earn, or else when it was opened. */
  start: number
  /** The time from which the span credits no one. Undefined until it begins to earn. */
  expiresAt: number | undefined
  /** `Shares` keeps these: whether the span earns, its share of the compile time, and how many spans earn inside it. */
  live = false
  ms = 0
  inner = 0
  innerForeground = 0

  constructor(span: LiveSpan, start: number, within?: Entry) {
    this.span = span
    this.start = start
    this.within = within
  }
}

export interface LiveSpan extends SpanFacts, Nested<LiveSpan> {
  entry: Entry
  ended?: SpanSnapshot
}

export interface SpanSnapshot extends Readonly<SpanFacts> {
  readonly start: number
  /** Undefined if the span was still open. */
  readonly end: number | undefined
  /** The span's share of the compile time. */
  readonly ms: number
  readonly error: unknown
}

/** Whether the span counts as a compile. The answer is final once the span has ended. */
export function isCounted({ counting, hasCountedInside, ignored }: SpanFacts): boolean {
  return !ignored && (counting === 'always' || (counting === 'leaf' && !hasCountedInside))
}

/** A late span has gaps, so its time is what it earned. One that is still open lasts until `now`. */
export function durationOf({ start, end, ms, late }: SpanSnapshot, now: number): number {
  return late ? ms : (end ?? now) - start
}

export function isRecompile({ first, counting }: SpanFacts): boolean {
  return first !== undefined && counting !== 'never'
}

// A span has three forms: the open one, its entry in the ledger, and a snapshot, which is all that is kept of it.
import type { CallSite } from '../util/call-site.js'
import type { Nested } from './nesting.js'
import type { Owner } from './owner.js'

/** `leaf`: it counts unless a counted span lies inside it. */
export type Counting = 'always' | 'leaf' | 'never'

/** What whoever opens a span says of it. */
export interface SpanInit {
  kind: string
  label: string
  counting: Counting
  callSite?: CallSite
  /** The user opened it, so it must not outlive its test. */
  declared?: boolean
  /** No test is to blame for it, so no assertion sees it. */
  ignored?: boolean
  /** Assertions see it only if they name its kind, though they do see spans that the user declares with that kind. */
  onlyByName?: boolean
  /** It was handed over after it had ended. */
  late?: boolean
  /**
   * It was compiled in a Worker, which not every pool sees, so it has no count. The matchers do count a module. No
   * budget credits a Worker that is left over from an earlier test.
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
  /** It is `precompile`'s span, or lies inside it. */
  readonly warm: boolean
  parentId: number | undefined
  fingerprint?: string
  /** Set on a recompile and its steps. */
  first: FirstCompile | undefined
  hasCountedInside?: boolean
}

/**
 * How a span earns. `blocking` and `foreground` count whole, and `blocking` also holds the thread, so that it stalls
 * bystanders too. `background` counts while the thread is free. `queued` may be waiting for other work, and earns nothing.
 */
export type Mode = 'queued' | 'blocking' | 'foreground' | 'background'

/** The ledger's account of one span. */
export class Entry {
  readonly span: LiveSpan
  /** The span around it. It must not change while this one is earning. */
  within: Entry | undefined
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
  /** Its share of the compile time. */
  readonly ms: number
  readonly error: unknown
}

/** Final once the span has ended. */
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

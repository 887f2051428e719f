import type { CallSite } from './call-site.js'
import type { Entry } from './ledger.js'
import type { Nested } from './nesting.js'
import type { Owner } from './owner.js'

/**
 * How a span earns. `blocking` and `foreground` count whole, and `blocking` also holds the thread. `background`
 * counts while the thread is free. `queued` may be waiting for other work, so it earns nothing.
 */
export type Mode = 'queued' | 'blocking' | 'foreground' | 'background'

/** `leaf`: it counts unless a counted span lies inside it. */
export type Counting = 'always' | 'leaf' | 'never'

export interface SpanInit {
  kind: string
  label: string
  mode: Mode
  counting: Counting
  callSite?: CallSite
  /** The user opened it, so it must not outlive its test. */
  declared?: boolean
  data?: unknown
  /** The compile that this is a step of. */
  stepOf?: LiveSpan
}

/** A span as the plugin sees it. Users get the plain `Span` of listen.ts. */
export class LiveSpan implements Entry, Nested<LiveSpan> {
  readonly id: number
  readonly kind: string
  readonly label: string
  readonly declared: boolean
  readonly data: unknown
  readonly callSite: CallSite | undefined
  readonly owner: Owner | undefined
  /** It is `precompile`'s span, or lies inside it. */
  readonly warm: boolean
  counting: Counting
  mode: Mode = 'queued'
  begun = false
  start = 0
  end: number | undefined
  error: unknown
  fingerprint: string | undefined
  /** Set on a recompile and its steps: where the same source was first compiled. */
  first: { callSite?: CallSite } | undefined
  hasCountedInside = false

  open = true
  parent: LiveSpan | undefined
  parentId: number | undefined
  within: LiveSpan | undefined

  blocking = false
  background = false
  expiresAt = Infinity
  live = false
  ms = 0
  inner = 0
  innerForeground = 0

  constructor(id: number, init: SpanInit, owner: Owner | undefined, parent: LiveSpan | undefined) {
    this.id = id
    this.kind = init.kind
    this.label = init.label
    this.counting = init.counting
    this.declared = init.declared ?? false
    this.data = init.data
    this.callSite = init.callSite ?? init.stepOf?.callSite
    this.first = init.stepOf?.first
    this.owner = owner
    this.parent = this.within = parent
    this.parentId = parent?.id
    this.warm = init.kind === 'warmup' || parent?.warm === true
  }

  /** Final once the span has ended. */
  get counted(): boolean {
    return this.counting === 'always' || (this.counting === 'leaf' && !this.hasCountedInside)
  }
}

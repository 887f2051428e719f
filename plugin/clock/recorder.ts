import type { Bus, Subscriber } from './bus.js'
import { Gauge, type Stretch } from './ledger.js'
import type { LiveSpan } from './span.js'

type SpanFilter = (span: LiveSpan) => boolean

export interface RecorderRules {
  /** The spans whose time is compile time here. Without it, all are. */
  credits?: SpanFilter | 'listed'
  /** Any other span is credited too while it blocks the thread. */
  creditsBlocking?: boolean
  withGpuWait?: boolean
  /** The spans to list as they start. Without it, none are. */
  lists?: SpanFilter
}

/** The spans and the split of one stretch of time. It starts when it is made. */
export class Recorder implements Subscriber {
  readonly start: number
  /** GPU work from this mark on was queued in the stretch. */
  readonly gpuMark: number
  readonly stretch: Stretch
  /** In the order in which they were opened. */
  readonly listed = new Set<LiveSpan>()
  readonly #bus: Bus
  readonly #rules: RecorderRules
  readonly #gauge: Gauge<LiveSpan> | undefined

  constructor(source: Bus, rules: RecorderRules = {}) {
    this.#bus = source
    this.#rules = rules
    const credits = rules.credits === 'listed' ? (span: LiveSpan) => this.listed.has(span) : rules.credits
    this.#gauge = credits && source.ledger.watch(new Gauge(credits, rules.creditsBlocking))
    this.gpuMark = source.gpuWork.mark()
    this.start = source.ledger.now()
    this.stretch = source.ledger.stretch(this.#gauge, rules)
    if (rules.lists) source.subscribe(this)
  }

  onStart(span: LiveSpan): void {
    if (this.#rules.lists?.(span)) this.listed.add(span)
  }

  close(): void {
    this.#bus.unsubscribe(this)
    if (this.#gauge) this.#bus.ledger.unwatch(this.#gauge)
  }
}

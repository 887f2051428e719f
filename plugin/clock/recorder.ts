import type { Clock, Subscriber } from './clock.js'
import { Gauge, type Stretch } from './ledger.js'
import type { LiveSpan, SpanSnapshot } from './span.js'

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
  readonly #clock: Clock
  readonly #rules: RecorderRules
  readonly #gauge: Gauge<LiveSpan> | undefined

  constructor(clock: Clock, rules: RecorderRules = {}) {
    this.#clock = clock
    this.#rules = rules
    const credits = rules.credits === 'listed' ? (span: LiveSpan) => this.listed.has(span) : rules.credits
    this.#gauge = credits && clock.watch(new Gauge(credits, rules.creditsBlocking))
    this.gpuMark = clock.gpuWork.mark()
    this.start = clock.now()
    this.stretch = clock.stretch(this.#gauge, rules)
    if (rules.lists) clock.subscribe(this)
  }

  onStart(span: LiveSpan): void {
    if (this.#rules.lists?.(span)) this.listed.add(span)
  }

  /** Late evidence may be of a time before this. */
  onEnd(span: LiveSpan, { end }: SpanSnapshot): void {
    if (span.late && end! <= this.start) this.listed.delete(span)
  }

  close(): void {
    this.#clock.unsubscribe(this)
    if (this.#gauge) this.#clock.unwatch(this.#gauge)
  }
}

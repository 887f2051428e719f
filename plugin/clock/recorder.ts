import type { Clock, Subscriber } from './clock.js'
import type { OpenAccount, Stretch } from './ledger.js'
import type { Owner } from './owner.js'
import type { LiveSpan, SpanSnapshot } from './span.js'

type SpanFilter = (span: LiveSpan) => boolean

export interface RecorderRules {
  /** Picks the spans whose time is compile time for this recorder. By default, all spans are credited. */
  credits?: SpanFilter | 'listed'
  /** Any other span is credited too while it blocks the thread. */
  creditsBlocking?: boolean
  /** If this is given, `credits` accepts only spans of this owner and of the suites around it. */
  owner?: Owner
  withGpuWait?: boolean
  /** Picks the spans to put in `listed` as they start. By default, none are listed. */
  lists?: SpanFilter
}

/** Records the spans and the split of one stretch of time, which starts as the recorder is made. */
export class Recorder implements Subscriber {
  readonly start: number
  /** GPU work from this mark on was queued in the stretch. */
  readonly gpuMark: number
  readonly stretch: Stretch
  /** The spans that `lists` has picked, in the order in which they were opened. */
  readonly listed = new Set<LiveSpan>()
  readonly #clock: Clock
  readonly #rules: RecorderRules
  readonly #account: OpenAccount | undefined

  constructor(clock: Clock, rules: RecorderRules = {}) {
    this.#clock = clock
    this.#rules = rules
    const credits = rules.credits === 'listed' ? (span: LiveSpan) => this.listed.has(span) : rules.credits
    this.gpuMark = clock.gpuWork.mark()
    this.#account =
      credits && clock.openAccount({ admits: credits, takesBlocking: rules.creditsBlocking, owner: rules.owner })
    this.stretch = clock.stretch(this.#account, rules)
    this.start = this.stretch.start
    if (rules.lists) clock.subscribe(this)
  }

  onStart(span: LiveSpan): void {
    if (this.#rules.lists?.(span)) this.listed.add(span)
  }

  /** Drops a late span that turns out to have ended before the recorder started. */
  onEnd(span: LiveSpan, { end }: SpanSnapshot): void {
    if (span.late && end! <= this.start) this.listed.delete(span)
  }

  close(): void {
    this.#clock.unsubscribe(this)
    if (this.#account) this.#clock.closeAccount(this.#account)
  }
}

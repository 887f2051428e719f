import type { LiveSpan } from '../clock/span.js'

const SHOWN = 3
const MOST_KEPT = 64

const lengthOf = (span: LiveSpan): number => span.end! - span.start

/** Knows the longest spans since any time, by keeping those that fewer than three later spans outlast. */
export class Longest {
  #kept: { span: LiveSpan; outlasted: number }[] = []
  readonly #shortest: number

  /** @param shortest ms under which a span explains nothing */
  constructor(shortest = 1) {
    this.#shortest = shortest
  }

  add(span: LiveSpan): void {
    if (lengthOf(span) < this.#shortest || span.mode === 'queued') return
    // Only what a message needs, so that the user's data and stack are let go.
    const { kind, label, start, end, owner, warm, mode } = span
    const copy = { kind, label, start, end, owner, warm, mode, callSite: span.callSite?.release() } as LiveSpan
    for (const kept of this.#kept) {
      if (lengthOf(kept.span) < lengthOf(span)) kept.outlasted++
    }
    this.#kept = this.#kept.filter(({ outlasted }) => outlasted < SHOWN)
    if (this.#kept.length === MOST_KEPT) this.#kept.pop()
    this.#kept.push({ span: copy, outlasted: 0 })
  }

  since(time: number, wanted: (span: LiveSpan) => boolean = () => true): LiveSpan[] {
    const spans = this.#kept.map(({ span }) => span).filter((span) => span.end! > time && wanted(span))
    return spans.toSorted((a, b) => lengthOf(b) - lengthOf(a)).slice(0, SHOWN)
  }
}

import { durationOf, type SpanSnapshot } from './span.js'

/** A span is forgotten once this many later ones have been as long. */
const MOST_LONGER = 8
const MOST_KEPT = 200
const MOST_LISTED = 3

/** Keeps the spans that may be among the longest of some stretch that ends now, to explain a failure. */
export class LongestSpans {
  #kept: { span: SpanSnapshot; ms: number; longer: number }[] = []

  add(span: SpanSnapshot): void {
    const ms = durationOf(span, 0)
    for (const earlier of this.#kept) if (earlier.ms <= ms) earlier.longer++
    this.#kept = this.#kept.filter(({ longer }) => longer < MOST_LONGER)
    this.#kept.push({ span, ms, longer: 0 })
    if (this.#kept.length > MOST_KEPT) this.#kept.shift()
  }

  /** Of those that ended after `time`, longest first. */
  since(time: number, wanted: (span: SpanSnapshot) => boolean = () => true): SpanSnapshot[] {
    const found = this.#kept.filter(({ span }) => span.end! >= time && wanted(span))
    return found
      .toSorted((a, b) => b.ms - a.ms)
      .slice(0, MOST_LISTED)
      .map(({ span }) => span)
  }
}

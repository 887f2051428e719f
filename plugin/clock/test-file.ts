// What the clock keeps of the test file that is running. Outside Vitest nobody asks, so nothing is kept.
import { timers } from '../util/realm.js'
import { isLaterAttempt, type Owner } from './owner.js'
import { durationOf, type FirstCompile, type SpanFacts, type SpanInit, type SpanSnapshot } from './span.js'

/** A span is forgotten once this many later ones have been as long. */
const MOST_LONGER = 8
/** `MOST_KEPT` bounds the memory, and `MOST_LISTED` the lines of a message. */
const MOST_KEPT = 200
const MOST_LISTED = 3
const FORGOTTEN = { data: undefined, error: undefined }

/** Keeps the spans that may be among the longest of some stretch that ends now, to explain a failure. */
export class LongestSpans {
  #kept: { span: SpanSnapshot; ms: number; longer: number }[] = []
  #willRelease = false

  add(ended: SpanSnapshot): void {
    // What the test has handed over with a span must not be kept alive.
    const span = ended.data === undefined && ended.error === undefined ? ended : { ...ended, ...FORGOTTEN }
    const ms = durationOf(span, 0)
    for (const earlier of this.#kept) if (earlier.ms <= ms) earlier.longer++
    this.#kept = this.#kept.filter(({ longer }) => longer < MOST_LONGER)
    this.#kept.push({ span, ms, longer: 0 })
    if (this.#kept.length > MOST_KEPT) this.#kept.shift()
    if (!this.#willRelease) timers.setTimeout(() => this.#releaseStacks(), 0).unref?.()
    this.#willRelease = true
  }

  /**
   * Releases the captured stacks of the spans that are kept. Reading a stack is slow, and most spans of a burst are
   * dropped at once, so this runs from a timer, once the burst is over.
   */
  #releaseStacks(): void {
    this.#willRelease = false
    for (const { span } of this.#kept) span.callSite?.release()
  }

  /** The longest of the spans that ended at or after `time`, longest first. */
  since(time: number, wanted: (span: SpanSnapshot) => boolean = () => true): SpanSnapshot[] {
    const found = this.#kept.filter(({ span }) => span.end! >= time && wanted(span))
    return found
      .toSorted((a, b) => b.ms - a.ms)
      .slice(0, MOST_LISTED)
      .map(({ span }) => span)
  }
}

/** The most characters that are kept: `LONGEST` of one source, and `MOST` of all the sources in a test file. */
const LONGEST = 50_000
const MOST = 2_000_000

/** The text of what one test file compiled, by fingerprint. It is kept only on request. */
export class SourceTexts {
  readonly byFingerprint: Record<string, string> = {}
  #room = MOST

  add(fingerprint: string, text: string): void {
    if (fingerprint in this.byFingerprint || this.#room <= 0) return
    // The text is copied through JSON, as V8 would keep the whole string alive behind a slice of it.
    const kept = text.length > LONGEST ? (JSON.parse(JSON.stringify(`${text.slice(0, LONGEST)}…`)) as string) : text
    this.byFingerprint[fingerprint] = kept
    this.#room -= kept.length
  }
}

/** Past this many distinct sources in a file, a recompile is still caught but the first compile's site is not kept. */
const FIRST_SITES = 20_000

export interface TestFileRules {
  /** The end of the test file's path, by which its frames are known in a stack. */
  path: string
  /** The owner of the running code or, given one of Node's timers, of the code that set it. */
  findOwner(timer?: object): Owner | undefined
  /** Whether the option `ignore` matches the span. */
  isIgnored?(init: SpanInit): boolean
  keepSources: boolean
}

export class TestFile {
  readonly rules: TestFileRules
  readonly longest = new LongestSpans()
  readonly sourceTexts: SourceTexts | undefined
  readonly #compiled = new Map<string, FirstCompile>()

  constructor(rules: TestFileRules) {
    this.rules = rules
    this.sourceTexts = rules.keepSources ? new SourceTexts() : undefined
  }

  /**
   * The file's earlier compile of the source that `key` stands for. If there is none, or if an earlier attempt at the
   * same test made it, `span` is noted as the first and the result is undefined.
   */
  findFirst(key: string, span: SpanFacts): FirstCompile | undefined {
    const first = this.#compiled.get(key)
    if (first && !isLaterAttempt(span.owner, first.owner)) return first
    const callSite = this.#compiled.size < FIRST_SITES ? span.callSite?.release() : undefined
    this.#compiled.set(key, { callSite, owner: span.owner })
    return undefined
  }
}

import { JSON } from '../text/builtins.js'

/** In characters: of one source, and of all in a test file. */
const LONGEST = 50_000
const MOST = 2_000_000

/** The text of what one test file compiled, by fingerprint. It is kept only on request. */
export class SourceTexts {
  readonly byFingerprint: Record<string, string> = {}
  #room = MOST

  add(fingerprint: string, text: string): void {
    if (fingerprint in this.byFingerprint || this.#room <= 0) return
    // Through JSON, as a slice would keep the whole text alive.
    const kept = text.length > LONGEST ? (JSON.parse(JSON.stringify(`${text.slice(0, LONGEST)}…`)) as string) : text
    this.byFingerprint[fingerprint] = kept
    this.#room -= kept.length
  }
}

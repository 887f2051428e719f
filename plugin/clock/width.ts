// Written here, not taken from a library, because /core has no dependency.
/** ASCII and the reporters' own marks, which need no segmenter: that takes some 15 ms to load. */
const NARROW = /^[ -~✓×↓❯…█░│├└─±]*$/
const WIDE = new RegExp(
  String.raw`\p{Emoji_Presentation}|\p{Emoji}\ufe0f|[\u1100-\u115f\u2e80-\u303e\u3041-\ua4cf\uac00-\ud7a3\uf900-\ufaff` +
    String.raw`\ufe30-\ufe6f\uff01-\uff60\uffe0-\uffe6\u{20000}-\u{3fffd}]`,
  'u',
)
const INVISIBLE = /^[\p{Mark}\p{Cf}]+$/u

let segmenter: Intl.Segmenter | undefined

function graphemes(text: string): string[] {
  if (NARROW.test(text)) return text.split('')
  return Array.from((segmenter ??= new Intl.Segmenter()).segment(text), ({ segment }) => segment)
}

const cells = (grapheme: string): number => (WIDE.test(grapheme) ? 2 : INVISIBLE.test(grapheme) ? 0 : 1)

/** How many terminal cells uncoloured text takes. */
export function width(text: string): number {
  return NARROW.test(text) ? text.length : graphemes(text).reduce((sum, grapheme) => sum + cells(grapheme), 0)
}

export function widest(texts: string[]): number {
  return texts.reduce((most, text) => Math.max(most, width(text)), 0)
}

export function padEnd(text: string, size: number): string {
  return text + ' '.repeat(Math.max(0, size - width(text)))
}

/** Cuts text to `size` cells, keeping its start or its end. */
export function truncate(text: string, size: number, keep: 'start' | 'end' = 'start'): string {
  if (width(text) <= size) return text
  const all = graphemes(text)
  const kept: string[] = []
  let room = size - 1
  for (const grapheme of keep === 'start' ? all : all.toReversed()) {
    room -= cells(grapheme)
    if (room < 0) break
    kept.push(grapheme)
  }
  return keep === 'start' ? `${kept.join('')}…` : `…${kept.toReversed().join('')}`
}

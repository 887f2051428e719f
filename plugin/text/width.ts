import stringWidth from 'fast-string-width'

/** How many terminal cells text takes. Colours take none. */
export function width(text: string): number {
  return stringWidth(text)
}

export function widest(texts: string[]): number {
  return texts.reduce((most, text) => Math.max(most, width(text)), 0)
}

export function padEnd(text: string, size: number): string {
  return text + ' '.repeat(Math.max(0, size - width(text)))
}

/** Cuts uncoloured text to `size` cells, keeping its start or its end. */
export function truncate(text: string, size: number, keep: 'start' | 'end' = 'start'): string {
  if (width(text) <= size) return text
  const all = Array.from(new Intl.Segmenter().segment(text), ({ segment }) => segment)
  let room = size - 1
  const fits = (grapheme: string): boolean => (room -= width(grapheme)) >= 0
  return keep === 'start' ? `${all.filter(fits).join('')}…` : `…${all.toReversed().filter(fits).toReversed().join('')}`
}

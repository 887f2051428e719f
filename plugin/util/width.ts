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

/** Cuts uncoloured text to `size` cells by taking out its middle. `head` is the share that its start keeps. */
export function truncate(text: string, size: number, head = 0.5): string {
  if (width(text) <= size) return text
  const all = Array.from(new Intl.Segmenter().segment(text), ({ segment }) => segment)
  let room = Math.floor((size - 1) * head)
  const fits = (grapheme: string): boolean => (room -= width(grapheme)) >= 0
  const start = all.filter(fits).join('')
  room = size - 1 - width(start)
  return `${start}…${all.toReversed().filter(fits).toReversed().join('')}`
}

/** Takes out the folders nearest to the file, and cuts the file's name only if that alone is too long. */
export function truncatePath(path: string, size: number): string {
  if (width(path) <= size) return path
  const folders = path.split('/')
  const name = folders.pop()!
  while (folders.pop() !== undefined) {
    const short = [...folders, '…', name].join('/')
    if (width(short) <= size) return short
  }
  return truncate(name, size)
}

/** Cuts `file > suite > test` so that both the file and the test stay readable. */
export function truncateTitle(title: string, size: number): string {
  const at = title.indexOf(' > ')
  if (at < 0) return truncatePath(title, size)
  const name = title.slice(at + 3)
  const file = truncatePath(title.slice(0, at), Math.max((size - 3) >> 1, size - 3 - width(name)))
  return `${file} > ${truncate(name, size - 3 - width(file), name.includes(' > ') ? 0.25 : 0.5)}`
}

/** In characters: how much of what two texts share is kept before the place where they differ. */
const LEAD = 6

/**
 * Cuts each text to `size` cells. If `cut` would make two different texts look equal, both are shown from just before
 * the place where they differ.
 */
export function cutApart(texts: string[], size: number, cut: (text: string, size: number) => string): string[] {
  const short = texts.map((text) => cut(text, size))
  return texts.map((text, at) => {
    const own = Array.from(text)
    const likes = texts
      .filter((other, place) => short[place] === short[at] && other !== text)
      .map((other) => Array.from(other))
    if (!likes.length) return short[at]!
    const differsAt = Math.min(...likes.map((other) => [...own, ''].findIndex((char, place) => char !== other[place])))
    const from = Math.max(0, differsAt - LEAD)
    return truncate(`${from ? '…' : ''}${own.slice(from).join('')}`, size, 1)
  })
}

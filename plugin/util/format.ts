import type { HotFunction, Site } from '../protocol.js'

// Controls, line separators and the marks that reorder text.
const UNSAFE = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu
const ESCAPES: Record<string, string> = { '\n': '\\n', '\r': '\\r', '\t': '\\t' }

/** Makes a user's text safe for one line of a terminal. */
export function plain(text: string): string {
  return text.replace(UNSAFE, (char) => ESCAPES[char] ?? `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`)
}

/** In characters: about two lines of a terminal. */
const LONGEST_LABEL = 200

/** Like `plain`, but also cuts the text short. A label may be the source of a whole shader. */
export function brief(text: string): string {
  return plain(text.length > LONGEST_LABEL ? `${text.slice(0, LONGEST_LABEL).replace(/[\ud800-\udbff]$/, '')}…` : text)
}

export function formatMs(ms: number): string {
  if (ms >= 999.5) return `${(ms / 1000).toFixed(2)}s`
  return `${ms < 10 ? Number(ms.toFixed(ms < 1 ? 2 : 1)) : Math.round(ms)}ms`
}

/**
 * Formats a time that is shown beside its limit. A time just over the limit gets more digits, so that the two do not
 * look equal.
 */
export function formatMsAgainst(ms: number, limit: number): string {
  return ms > limit && formatMs(ms) === formatMs(limit) ? `${Math.ceil(ms * 1000) / 1000}ms` : formatMs(ms)
}

export function percent(part: number, whole: number): string {
  return `${whole > 0 ? Math.round((100 * part) / whole) : 0}%`
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`
}

/** Whole microseconds keep reports small. */
export function roundMs(ms: number): number {
  return Math.round(ms * 1000) / 1000
}

/**
 * Undoes a URL's escapes. A module's id may also be a plain path with a literal %, which is returned as it is if it
 * cannot be decoded.
 */
export function decodePath(path: string): string {
  try {
    return decodeURIComponent(path)
  } catch {
    return path
  }
}

export function formatSite({ file, line, column }: Site): string {
  return `${file}:${line}:${column}`
}

export function errorText(error: unknown): string {
  try {
    const { message } = Object(error) as { message?: unknown }
    return typeof message === 'string' ? message : String(error)
  } catch {
    return 'an error that cannot be shown'
  }
}

/**
 * Makes `path` relative to `root`, so that reports are the same on every machine. `node:path` is not used, as a page
 * lacks it. Text that does not start as `root` does, such as a URL, is returned as it is.
 */
export function relativePath(root: string, path: string): string {
  const [from, to] = [root.replace(/\/$/, '').split('/'), path.split(/[\\/]/)]
  if (from[0] !== to[0]) return path
  const common = from.findIndex((part, index) => part !== to[index])
  return (common < 0 ? to.slice(from.length) : [...from.slice(common).fill('..'), ...to.slice(common)]).join('/')
}

export function relativeSite(root: string, site: Site): Site {
  return { ...site, file: relativePath(root, site.file) }
}

export function formatLine(site: Site | undefined): string {
  return site ? plain(`${site.file}:${site.line}`) : ''
}

export function formatHotFunction({ name, site, share, calledFrom }: HotFunction): string {
  const place = site ? ` at ${formatLine(site)}` : ''
  return `${brief(name)}${place} (${percent(share, 1)})${calledFrom ? `, called from ${formatLine(calledFrom)}` : ''}`
}

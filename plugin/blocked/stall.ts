// Much of a run has no timeout: a global set-up and its teardown, a page's load, a file's import, a setup file and a
// fixture's teardown. Each of these phases is named after 30 s, and ended at `stallTimeout`. This file has what they
// share.
import { PREFIX } from '../util/check.js'
import { plain, relativePath } from '../util/format.js'

/** In ms. */
export const NOTICE_AFTER = 30_000

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${ms}ms`
  return ms >= 60_000 && ms % 60_000 === 0 ? `${ms / 60_000}m` : `${Math.round(ms / 1000)}s`
}

/**
 * The age at which a phase is next looked at, if it was last looked at when `lookedAt` ms old. A `limit` of 0 is none.
 */
export function nextLookAt(lookedAt: number, limit: number): number {
  return Math.min(...[NOTICE_AFTER, limit].filter((age) => age > lookedAt))
}

/** `where` has the lines that say where the phase is. */
export function describeNotice(phase: string, limit: number, where: string[]): string {
  const ending = limit ? `, and will be ended after ${formatDuration(limit)} (stallTimeout)` : ''
  return [`${PREFIX} ${phase} has been waiting for ${formatDuration(NOTICE_AFTER)}${ending}.`, ...where].join('\n')
}

export function describeStall(phase: string, limit: number, where: string[]): string[] {
  return [`${phase} did not finish in ${formatDuration(limit)} (stallTimeout), so it was ended.`, ...where]
}

export const listUnder = (heading: string, items: string[]): string[] =>
  items.length ? [`- ${heading}:`, ...items.map((item) => `    ${item}`)] : []

/** A module that awaits a promise which nothing holds has no line among `awaits`, so it is named by its file. */
export function describePlace(awaits: string[], modules: string[], root: string): string[] {
  const files = modules.map((file) => plain(relativePath(root, file)))
  const withoutLine = files.filter((file) => !awaits.some((line) => line.includes(`${file}:`)))
  return [...listUnder('It is in', withoutLine), ...listUnder('It is at', awaits)]
}

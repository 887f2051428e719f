import { PREFIX } from './check.js'

/**
 * Warnings that hold for a whole run. A test worker sets `collected` and prints nothing itself, so that Vitest's
 * process can print each warning once for all files.
 */
export const notices = { texts: new Set<string>(), collected: false }

/** Gives a warning once. */
export function notify(text: string): void {
  if (notices.texts.has(text)) return
  notices.texts.add(text)
  if (!notices.collected) console.warn(`${PREFIX} ${text}`)
}

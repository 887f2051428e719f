import { PREFIX } from './check.js'

/** Warnings that hold for a whole run. The test worker collects them, as its host prints each once for all files. */
export const notices = { texts: new Set<string>(), collected: false }

/** Gives a warning once. */
export function notify(text: string): void {
  if (notices.texts.has(text)) return
  notices.texts.add(text)
  if (!notices.collected) console.warn(`${PREFIX} ${text}`)
}

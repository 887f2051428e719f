// Warnings that hold for a whole run, and so are given once.
import { PREFIX } from './check.js'
import { shared } from './realm.js'

/** The test worker sets `collected`, as its host prints each notice once for all the files. */
export const notices = shared('notices', () => ({ texts: new Set<string>(), collected: false }))

export function notify(text: string): void {
  if (notices.texts.has(text)) return
  notices.texts.add(text)
  if (!notices.collected) console.warn(`${PREFIX} ${text}`)
}

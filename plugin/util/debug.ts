// With `DEBUG=compile-clock` the plugin prints what it patches, and the numbers behind each limit that fails. People
// paste that into bug reports, so a line holds only the plugin's own words and numbers, and never a test's text.
import { PREFIX } from './check.js'

/** Captured at load, because a test may spy on the console. */
const print = console.error.bind(console)
let isOn = false

/** `DEBUG` is a list of names, as for Vite and the `debug` package. */
export const asksForDebug = (variable = ''): boolean =>
  variable.split(/[\s,]+/).some((name) => ['compile-clock', 'compile-clock*', '*'].includes(name))

export function setDebug(isWanted: boolean): void {
  isOn = isWanted
}

export function debug(text: string, figures?: Record<string, number | undefined>): void {
  if (!isOn) return
  const rounded = (_key: string, value: unknown): unknown =>
    typeof value === 'number' ? Number(value.toFixed(1)) : value
  print(`${PREFIX} debug: ${text}${figures ? ` ${JSON.stringify(figures, rounded)}` : ''}`)
}

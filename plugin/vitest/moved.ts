import { Error } from '../text/builtins.js'
import { PREFIX } from '../text/check.js'

/** The one error for a private part of Vitest that is not where it was. */
export function moved(what: string, job = "pause this Vitest's timeouts"): Error {
  return new Error(
    `${PREFIX} Cannot ${job}: ${what}. ` +
      'Update vitest-compile-clock, go back to the Vitest that worked, or take compileClock() out of the config.',
  )
}

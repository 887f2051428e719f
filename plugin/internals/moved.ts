import { PREFIX } from '../clock/check.js'
import { runtimeName } from '../clock/realm.js'

/** The one error for a private part of Vitest that is not where it was. */
export function moved(what: string): Error {
  return new Error(
    `${PREFIX} Cannot pause this Vitest's timeouts: ${what}. ` +
      'Update vitest-compile-clock, go back to the Vitest that worked, or take compileClock() out of the config.',
  )
}

/** For a worker of Vitest 4.1 that was started without the preload. */
export function notPreloaded(pool: string): Error {
  const runtime = runtimeName()
  const [where, fix] =
    runtime === 'Node'
      ? [`in the pool "${pool}", which does not pass execArgv to its workers`, 'Make it pass project.config.execArgv']
      : [`on ${runtime}, which does not run Node's --require in a test worker`, 'Run these tests on Node']
  return new Error(
    `${PREFIX} Cannot pause Vitest 4.1's timeouts ${where}. ` +
      `${fix}, update to Vitest 5, which needs no preload, or take compileClock() out of this project.`,
  )
}

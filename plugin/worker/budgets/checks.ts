import { errorText } from '../../text/format.js'
import { errorAt } from '../errors.js'
import type { WatchedPromise } from '../watched-promise.js'

/** A budget for one function, or a matcher, that a test has started. */
export interface Check {
  name: string
  origin: Error
}

/** The checks that a test's body has started, so that none is lost for want of an `await`. */
export class Checks {
  readonly #pending = new Set<Check>()
  #handedOut: { name: string; promise: WatchedPromise<unknown> }[] = []

  start(check: Check): void {
    this.#pending.add(check)
  }

  end(check: Check): void {
    this.#pending.delete(check)
  }

  /** `promise` is that of a check, as the test got it. */
  handOut(name: string, promise: WatchedPromise<unknown>): void {
    this.#handedOut = this.#handedOut.filter((earlier) => !earlier.promise.awaited)
    this.#handedOut.push({ name, promise })
  }

  async failIfForgotten(): Promise<void> {
    const [running] = this.#pending
    if (running) {
      throw errorAt(running.origin, [
        `${running.name} was not awaited: it was still running when the test ended. Put await before it.`,
      ])
    }
    for (const { name, promise } of this.#handedOut.filter((each) => !each.promise.awaited)) {
      await promise.catch((error: unknown) => {
        throw errorAt(error as Error, [`${name} was not awaited, and failed. Put await before it.`, errorText(error)])
      })
    }
  }
}

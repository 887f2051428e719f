import { errorAt } from '../../explain/messages.js'
import { errorText } from '../../util/format.js'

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

  /** Notes the promise of a check, as the test got it, to see later whether the test has awaited it. */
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

/**
 * A promise that tells whether anyone has asked for its result. This takes a subclass, as `await` does not call the
 * `then` of a plain promise.
 */
export class WatchedPromise<T> extends globalThis.Promise<T> {
  awaited = false

  static override get [Symbol.species](): PromiseConstructor {
    return globalThis.Promise
  }

  /**
   * Wraps `source`. A rejection of the wrapper is never unhandled, so the caller must report one that nobody awaits.
   */
  static around<T>(source: Promise<T>): WatchedPromise<T> {
    const watched = new WatchedPromise<T>((resolve, reject) => void source.then(resolve, reject))
    watched.catch(() => {})
    watched.awaited = false
    return watched
  }

  // oxlint-disable-next-line unicorn/no-thenable -- it is a promise
  override then<A = T, B = never>(
    onValue?: ((value: T) => A | PromiseLike<A>) | null,
    onError?: ((error: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    this.awaited = true
    return super.then(onValue, onError)
  }
}

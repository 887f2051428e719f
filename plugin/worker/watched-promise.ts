/** A promise that tells whether anyone has asked for its result. `await` goes round the `then` of a plain one. */
export class WatchedPromise<T> extends globalThis.Promise<T> {
  awaited = false

  static override get [Symbol.species](): PromiseConstructor {
    return globalThis.Promise
  }

  /** Its rejection is never an unhandled one, so the caller must report that if nobody has awaited it. */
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

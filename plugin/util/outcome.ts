import { isThenable } from './check.js'
import { inheritGuard } from './guard.js'
import { replace } from './patch.js'
import { afterThisCode, thenOf } from './realm.js'

type Callback = ((outcome: unknown) => unknown) | null

/** A lazy thenable, such as a query builder, does its work on each `then`. So the caller's own `await` is watched. */
function watchThenable(thenable: PromiseLike<unknown>, finish: (error?: unknown) => void): void {
  if (!Object.isExtensible(thenable)) return finish()
  const restore = replace(thenable, 'then', watch)
  let awaited = false

  function watch(onValue?: Callback, onError?: Callback): unknown {
    awaited = true
    restore()
    return thenable.then(
      (value) => {
        finish()
        return onValue ? onValue(value) : value
      },
      (error: unknown) => {
        finish(error)
        if (!onError) throw error
        return onError(error)
      },
    )
  }

  // An `await` calls `then` one microtask later.
  afterThisCode(() =>
    afterThisCode(() => {
      if (awaited) return
      restore()
      finish()
    }),
  )
}

/**
 * Calls `fn`, then `onDone` once it has returned, thrown or settled. Returns what `fn` returns. `onPending` is
 * called if that is a promise.
 */
export function whenDone<T>(
  fn: () => T,
  onDone: (error?: unknown, value?: unknown) => void,
  onPending?: () => void,
): T {
  const finish = inheritGuard(onDone)
  let result: T
  try {
    result = fn()
  } catch (error) {
    finish(error)
    throw error
  }
  if (!isThenable(result)) {
    finish()
    return result
  }

  if (onPending) inheritGuard(onPending)()
  if (Object.prototype.toString.call(result) !== '[object Promise]') {
    watchThenable(result, finish)
    return result
  }
  // Watching a promise marks it handled. The caller gets a derived one, so an unhandled rejection is still reported.
  const derived = thenOf(
    result,
    (value) => {
      finish(undefined, value)
      return value
    },
    (error: unknown) => {
      finish(error)
      throw error
    },
  )
  for (const key of Object.keys(result)) Reflect.set(derived, key, Reflect.get(result, key))
  return derived as T
}

import { isThenable } from './check.js'
import { inheritGuard } from './guard.js'
import { replace } from './patch.js'
import { afterThisCode, thenOf } from './realm.js'

type Callback = ((outcome: unknown) => unknown) | null

/**
 * Calls `finish` when `thenable` settles. A lazy thenable, such as a query builder, does its work again on each call of
 * `then`, so this function watches the caller's own `await` and makes no call of its own.
 */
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
 * Calls `fn` and returns its result. `onDone` is called once `fn` has returned or thrown, or once its promise has
 * settled. `onPending` is called as soon as `fn` has returned a promise.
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

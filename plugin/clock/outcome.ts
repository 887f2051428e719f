import { isThenable } from './check.js'

/**
 * Calls `fn`, then `finish` once it has returned, thrown or settled. Returns what `fn` returns. `onPending` is
 * called if that is a promise.
 */
export function whenDone<T>(fn: () => T, finish: (error?: unknown) => void, onPending?: () => void): T {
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

  onPending?.()
  if (Object.prototype.toString.call(result) !== '[object Promise]') {
    result.then(() => finish(), finish)
    return result
  }
  // Watching a promise marks it handled. The caller gets a derived one, so an unhandled rejection is still reported.
  const derived = result.then(
    (value) => {
      finish()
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

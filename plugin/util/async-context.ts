// Carries a value along the awaits and callbacks of the code under test, without leaving a mark on its promises.
import type { AsyncLocalStorage } from 'node:async_hooks'
import { createAsyncHook, privateField } from './async-hooks.js'
import { nodeApi } from './node-api.js'
import { runtime } from './realm.js'

export interface AsyncContext<T> extends Pick<AsyncLocalStorage<T>, 'getStore' | 'enterWith' | 'disable'> {
  run<R>(value: T, fn: () => R): R
  /** The value that the callback of one of Node's timers will run with. */
  storeOf?(timer: object): T | undefined
}

/**
 * A stand-in for `AsyncLocalStorage`. Before Node 24, that class keeps its value in a property of each promise and
 * timer, where a test can see it. The stand-in keeps the value in a private field.
 */
function contextByHook<T>(): AsyncContext<T> {
  const { executionAsyncResource: current } = nodeApi!
  const stores = privateField<T | undefined>()
  let isOn = false
  const getStore = (): T | undefined => (isOn ? stores.get(current()) : undefined)
  const hook = createAsyncHook(
    { init: (_id, _type, _trigger, resource) => stores.set(resource, getStore()) },
    { trackPromises: true },
  )

  function enterWith(value: T | undefined): void {
    if (!isOn) hook.enable()
    isOn = true
    stores.set(current(), value)
  }
  return {
    getStore,
    enterWith,
    storeOf: (timer) => stores.get(timer),
    run(value, fn) {
      const [resource, outer] = [current(), getStore()]
      enterWith(value)
      try {
        return fn()
      } finally {
        stores.set(resource, outer)
      }
    },
    disable() {
      isOn = false
      hook.disable()
    },
  }
}

/**
 * Reads the value that `storage` had when `timer` was set. From Node 24 on, a timer keeps a Map of every storage's
 * value under a private symbol. See `lib/internal/async_context_frame.js` in Node.
 */
function storeInFrameOf<T>(timer: object, storage: AsyncLocalStorage<T>): T | undefined {
  const key = Object.getOwnPropertySymbols(timer).find(({ description }) => description === 'kAsyncContextFrame')
  return key && (Reflect.get(timer, key) as Map<object, T> | undefined)?.get(storage)
}

/** Undefined in a page, and in workerd, whose class has no `enterWith`. */
export function createAsyncContext<T>(): AsyncContext<T> | undefined {
  if (runtime === 'page' || runtime === 'workerd') return undefined
  const storage = new nodeApi!.AsyncLocalStorage<T>()
  if (runtime !== 'Node') return storage
  // Only the class that marks promises has the private member `kResourceStore`. See `lib/async_hooks.js` in Node 20.
  if ('kResourceStore' in storage) return contextByHook()
  return Object.assign(storage, { storeOf: (timer: object) => storeInFrameOf(timer, storage) })
}

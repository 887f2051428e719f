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

/** Before version 24, Node's own class keeps its value in a property of each promise and timer. This one does not. */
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

/** A timer keeps the Map of every storage's value that was current as it was set (Node's lib/internal/async_context_frame.js). */
function storeInFrameOf<T>(timer: object, storage: AsyncLocalStorage<T>): T | undefined {
  const key = Object.getOwnPropertySymbols(timer).find(({ description }) => description === 'kAsyncContextFrame')
  return key && (Reflect.get(timer, key) as Map<object, T> | undefined)?.get(storage)
}

/** Undefined in a page, and in workerd, whose class has no `enterWith`. */
export function createAsyncContext<T>(): AsyncContext<T> | undefined {
  if (runtime === 'page' || runtime === 'workerd') return undefined
  const storage = new nodeApi!.AsyncLocalStorage<T>()
  if (runtime !== 'Node') return storage
  if ('kResourceStore' in storage) return contextByHook()
  return Object.assign(storage, { storeOf: (timer: object) => storeInFrameOf(timer, storage) })
}

// Node's async hooks, made so that they leave no mark on a test's promises, and slow them as little as Node allows.
import type { HookCallbacks } from 'node:async_hooks'
import { nodeApi } from './node-api.js'

/** A constructor that returns an object makes that the `this` of its subclass, which then adds its private fields to it. */
const Adopter = function (object: object): object {
  return object
} as unknown as new (object: object) => object

/**
 * Stores a value for each object, like a WeakMap, but is as quick as a property. The value lies in a private field,
 * which no other code can see.
 */
export function privateField<T>(): { get(object: object): T | undefined; set(object: object, value: T): void } {
  return class Field extends Adopter {
    #value: T | undefined

    static get(object: object): T | undefined {
      return #value in object ? object.#value : undefined
    }

    static set(object: object, value: T): void {
      ;(#value in object ? object : new Field(object)).#value = value
    }
  }
}

/**
 * While any `init` hook is on, Node gives each new promise its async ids as properties, so two equal promises fail
 * `toEqual`. An accessor on the prototype takes those writes instead. See `trackPromise` in Node's lib/internal/async_hooks.js.
 */
function hidePromiseMarks(): void {
  // A new promise shows which symbols Node writes. Once those are hidden it has none, so a second call does nothing.
  for (const mark of Object.getOwnPropertySymbols(Promise.resolve())) {
    const field = privateField()
    Reflect.defineProperty(Promise.prototype, mark, {
      configurable: true,
      get(this: object) {
        return field.get(this)
      },
      set(this: object, value: unknown) {
        field.set(this, value)
      },
    })
  }
}

/**
 * Whether this Node supports `trackPromises: false`, with which a hook adds no cost to an `await`. A Node that knows
 * the option rejects a value that is no boolean, and an older one ignores it.
 */
export function canLeavePromisesOut(): boolean {
  try {
    nodeApi!.createHook({ trackPromises: 'no boolean' } as HookCallbacks)
    return false
  } catch {
    return true
  }
}

export interface AsyncHook {
  enable(this: void): void
  disable(this: void): void
}

export function createAsyncHook(callbacks: HookCallbacks, { trackPromises = false } = {}): AsyncHook {
  const hook = nodeApi!.createHook({ ...callbacks, trackPromises } as HookCallbacks)
  const marksPromises = callbacks.init && (trackPromises || !canLeavePromisesOut())
  function enable(): void {
    hook.enable()
    if (marksPromises) hidePromiseMarks()
  }
  return { enable, disable: () => void hook.disable() }
}

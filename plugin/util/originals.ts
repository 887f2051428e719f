// The plugin's own calls to the platform must not reach the spies of the code under test, or the plugin's own hooks.
import { type Method, prototypeOf } from './patch.js'

// oxlint-disable-next-line typescript/unbound-method -- it is called with a function as `this`
const { toString } = Function.prototype

/** A function's source text, whatever `toString` the test has given it. */
export const sourceOf = (fn: Method): string => Reflect.apply(toString, fn, [])

const captured = new WeakMap<object, Map<PropertyKey, unknown>>()

/** Remembers these methods of a class as they are now. Call it before hooking them. */
export function captureMethods(prototype: object | undefined, names: readonly string[]): void {
  if (!prototype) return
  const methods = captured.get(prototype) ?? new Map<PropertyKey, unknown>()
  captured.set(prototype, methods)
  for (const name of names) if (!methods.has(name)) methods.set(name, Reflect.get(prototype, name))
}

/**
 * Calls `captureMethods` for several classes of `scope`. `classes` maps each class's name to the names of its methods.
 */
export function captureClasses(scope: object, classes: Record<string, readonly string[]>): void {
  for (const [name, methods] of Object.entries(classes)) captureMethods(prototypeOf(scope, name), methods)
}

function originalOf(object: object, key: PropertyKey): unknown {
  for (let owner: object | null = object; owner; owner = Reflect.getPrototypeOf(owner)) {
    const method = captured.get(owner)?.get(key)
    if (method) return method
  }
  // A method that was not captured is read from the prototype, which at least avoids a spy on the object itself.
  const inherited: unknown = Reflect.get(Reflect.getPrototypeOf(object) ?? object, key, object)
  return inherited ?? Reflect.get(object, key)
}

const THROUGH_ORIGINALS: ProxyHandler<{ object: object }> = {
  get({ object }, key) {
    const member = originalOf(object, key)
    return typeof member === 'function' ? (member as Method).bind(object) : member
  },
  has: ({ object }, key) => key in object,
}

/**
 * A view of `object` whose methods are the captured ones. The view is a Proxy, so it must not be passed to the platform
 * as an argument.
 */
export function unspied<T extends object>(object: T): T {
  return new Proxy({ object }, THROUGH_ORIGINALS) as T
}

/**
 * Reads an own data property of a test's argument. A getter gives undefined, because the platform calls it too, and the
 * test would see a second call.
 */
export function plainMember(object: unknown, key: string): unknown {
  return Object(object) === object ? Reflect.getOwnPropertyDescriptor(object as object, key)?.value : undefined
}

/**
 * Whether `value` is safe to convert to a number or a string. Converting an object would call the test's own `valueOf`
 * or `toString` an extra time, and converting a symbol can throw.
 */
export const isPrimitive = (value: unknown): boolean => Object(value) !== value && typeof value !== 'symbol'

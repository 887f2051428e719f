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

/** The same for several classes of `scope`, by their names. */
export function captureClasses(scope: object, classes: Record<string, readonly string[]>): void {
  for (const [name, methods] of Object.entries(classes)) captureMethods(prototypeOf(scope, name), methods)
}

function originalOf(object: object, key: PropertyKey): unknown {
  for (let owner: object | null = object; owner; owner = Reflect.getPrototypeOf(owner)) {
    const method = captured.get(owner)?.get(key)
    if (method) return method
  }
  // A method that was not captured is the class's, which passes over a spy on the object at least.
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

/** A view of `object` whose methods are the captured ones. It must not be passed to the platform as an argument. */
export function unspied<T extends object>(object: T): T {
  return new Proxy({ object }, THROUGH_ORIGINALS) as T
}

/** A member of an argument of the test's, unless reading it would run a getter that the platform runs too. */
export function plainMember(object: unknown, key: string): unknown {
  return Object(object) === object ? Reflect.getOwnPropertyDescriptor(object as object, key)?.value : undefined
}

/** Converting any other argument to a number or a string would call the test's own `valueOf` or `toString` once more. */
export const isPrimitive = (value: unknown): boolean => Object(value) !== value && typeof value !== 'symbol'

// JavaScript's built-ins as they were at load, so that no spy hears the plugin and no mock misleads it. The bundler puts
// these in the place of the globals in all code that runs beside tests.

/** Copies a built-in together with its static members. The copy of a class can still be called and constructed. */
function capture<T extends object>(original: T, bindsStatics = false): T {
  const copy: object = typeof original === 'function' ? (original as () => unknown).bind(undefined) : {}
  for (const key of globalThis.Object.getOwnPropertyNames(original)) {
    const member: unknown = original[key as keyof T]
    // `Promise.resolve` and its like make an instance of whatever they are called on.
    const value: unknown = typeof member === 'function' && bindsStatics ? member.bind(original) : member
    globalThis.Reflect.defineProperty(copy, key, { value })
  }
  return copy as T
}

export const Array = capture(globalThis.Array)
export const Atomics = capture(globalThis.Atomics ?? {})
export const JSON = capture(globalThis.JSON)
export const Math = capture(globalThis.Math)
export const Number = capture(globalThis.Number)
export const Object = capture(globalThis.Object)
export const Reflect = capture(globalThis.Reflect)
export const Promise = capture(globalThis.Promise, true)
/** The class itself, because the engine reads `stackTraceLimit` and `prepareStackTrace` from it. */
export const { Error } = globalThis
export const ArrayBuffer = capture(globalThis.ArrayBuffer)
export const Symbol = capture(globalThis.Symbol)
// The plugin calls no static member of the following classes, so a reference to each is enough.
export const { Boolean, DataView, Float64Array, Function, Int32Array, Map, Proxy, RegExp, Set } = globalThis
export const { SharedArrayBuffer, String, TypeError, Uint8Array, Uint32Array, WeakMap, WeakRef, WeakSet } = globalThis
export const { decodeURIComponent } = globalThis

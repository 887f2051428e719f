import { PREFIX, show } from './check.js'
import { type Patched, reportMissing } from './patch-table.js'

export type Undo = () => void
// oxlint-disable-next-line typescript/no-explicit-any -- a wrapper fits any signature
export type Method<Self = any> = (this: Self, ...args: any[]) => unknown
export type Around<Self> = (this: Self, original: Method<Self>, args: Parameters<Method>) => unknown

/** Replaces a property, keeping its attributes. The undo leaves alone what someone else has put there since. */
export function replace(target: object, key: PropertyKey, value: unknown): Undo {
  const own = Object.getOwnPropertyDescriptor(target, key)
  const attributes = own ? ('value' in own ? {} : { writable: true }) : { writable: true, configurable: true }
  if (!Reflect.defineProperty(target, key, { ...attributes, value })) {
    throw new TypeError(`${PREFIX} Cannot wrap ${show(key)}: it is read-only, or its object is frozen.`)
  }
  return () => {
    if (Reflect.get(target, key) !== value) return
    if (own) Reflect.defineProperty(target, key, own)
    else Reflect.deleteProperty(target, key)
  }
}

/** A set of changes to other people's objects, undone together. */
export class Patches {
  readonly #undos: Undo[] = []

  add(undo: Undo): void {
    this.#undos.push(undo)
  }

  /** Wraps a method. A plain function, as a Proxy is too slow for draw calls. */
  method<Self extends object>(part: Patched, target: Self, key: PropertyKey, around: Around<Self>): void {
    const original: unknown = Reflect.get(target, key)
    if (typeof original !== 'function') return reportMissing(part)
    function wrapper(this: Self, ...args: unknown[]): unknown {
      return around.call(this, original as Method<Self>, args)
    }
    Object.defineProperties(wrapper, { name: { value: original.name }, length: { value: original.length } })
    // Such as `hrtime.bigint`.
    this.add(replace(target, key, Object.assign(wrapper, original)))
  }

  /** Wraps a class's `new`. `instanceof` and `.constructor` stay true to it. */
  construction(
    part: Patched,
    target: object,
    key: string,
    wrap: (construct: () => object, args: unknown[]) => object,
  ): void {
    const original: unknown = Reflect.get(target, key)
    if (typeof original !== 'function') return reportMissing(part)
    const proxy = new Proxy(original, {
      construct: (base, args: unknown[], newTarget) =>
        wrap(() => Reflect.construct(base, args, newTarget) as object, args),
    })
    this.add(replace(target, key, proxy))
    const prototype = original.prototype as object | undefined
    if (prototype?.constructor === original) this.add(replace(prototype, 'constructor', proxy))
  }

  /** If `apply` throws, what it has changed so far is undone. */
  allOrNone(apply: (patches: Patches) => void): this {
    try {
      apply(this)
      return this
    } catch (error) {
      this.undo()
      throw error
    }
  }

  readonly undo = (): void => {
    for (const undo of this.#undos.splice(0).toReversed()) undo()
  }
}

export function prototypeOf(scope: object, className: string): object | undefined {
  return (Reflect.get(scope, className) as { prototype?: object } | undefined)?.prototype
}

/** `call` goes on to the next wrapper, and in the end to the platform's function. */
export type AroundTimer = (call: (...args: unknown[]) => unknown, args: unknown[]) => unknown

const timerWrappers = new WeakMap<object, AroundTimer[]>()

/** However many wrap it, the global becomes one Proxy, so that it still reads as the platform's own function. */
export function wrapGlobalTimer(name: 'setTimeout' | 'clearTimeout', around: AroundTimer): void {
  const current: unknown = Reflect.get(globalThis, name)
  if (typeof current !== 'function') return reportMissing('globalTimers')
  const wrappers = timerWrappers.get(current) ?? []
  if (wrappers.includes(around) || wrappers.unshift(around) > 1) return
  const proxy = new Proxy(current as Method, {
    apply(real, self, args: unknown[]): unknown {
      const callFrom = (at: number, given: unknown[]): unknown =>
        wrappers[at] ? wrappers[at]((...next) => callFrom(at + 1, next), given) : Reflect.apply(real, self, given)
      return callFrom(0, args)
    },
  })
  timerWrappers.set(proxy, wrappers)
  Reflect.set(globalThis, name, proxy)
}

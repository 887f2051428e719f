// The one way in which the plugin changes other people's objects. `Patches` wraps a method, a getter or a constructor,
// and can undo what it did. Each patch names its row in patch-table.ts, which says whether a missing target is an
// error, a warning or expected. Each hook runs inside guard.ts, so a fault in the hook does not reach the test.
//
// Tests patch things too. So builtins.ts, realm.ts, node-api.ts, files.ts and originals.ts keep the platform's
// functions as they were before any test ran, for the plugin's own calls. The rest of this folder is small helpers for
// call sites, checks of options, async context and formatting.
import { PREFIX, show } from './check.js'
import { debug } from './debug.js'
import { inheritGuard, observe, type Proceed } from './guard.js'
import { describePart, type Patched, reportMissing } from './patch-table.js'

export type Undo = () => void
// oxlint-disable-next-line typescript/no-explicit-any -- a wrapper fits any signature
export type Method<Self = any> = (this: Self, ...args: any[]) => unknown
/**
 * A hook around a call. `proceed` makes the watched call. `original` is the unwrapped function, for extra calls of the
 * plugin's own, which the guard does not count as the watched call.
 */
export type Around<Self> = (this: Self, proceed: Proceed, args: Parameters<Method>, original: Method<Self>) => unknown

/**
 * Tests call the methods of these parts millions of times, and a Proxy would slow each call, so they get plain
 * functions as wrappers.
 */
const HOT_PARTS = new Set<Patched>(['webgl', 'webgpu', 'gpuReads', 'clocks'])

const construct = (original: Method, newTarget: Method, args: unknown[]): unknown =>
  Reflect.construct(original, args, newTarget)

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

/** A plain function with the name, the length and the members of `original`, such as `hrtime.bigint`. */
function copyOf<Self>(original: Method, apply: (target: Method, self: Self, args: unknown[]) => unknown): Method {
  // A method, unlike a function expression, has no `prototype` and cannot be constructed, just as the platform's.
  // oxlint-disable-next-line typescript/unbound-method -- it passes `this` on
  const { copy } = {
    copy(this: Self, ...args: unknown[]): unknown {
      return apply(original, this, args)
    },
  }
  Object.defineProperties(copy, { name: { value: original.name }, length: { value: original.length } })
  return Object.assign(copy, original)
}

function isThere(part: Patched, key: PropertyKey, original: unknown): original is Method {
  const isFound = typeof original === 'function'
  debug(`${isFound ? 'patched' : 'skipped'} ${String(key)}, for ${describePart(part)}`)
  if (!isFound) reportMissing(part)
  return isFound
}

/** A set of changes to other people's objects, undone together. */
export class Patches {
  readonly #undos: Undo[] = []

  add(undo: Undo): void {
    this.#undos.push(undo)
  }

  /**
   * Wraps a method. If someone else has wrapped or kept the wrapper by the time of the undo, the wrapper stays there
   * but only passes calls on.
   */
  method<Self extends object>(part: Patched, target: Self, key: PropertyKey, around: Around<Self>): void {
    const original = Reflect.get(target, key) as Method | undefined
    if (!isThere(part, key, original)) return
    this.add(this.#wrap(part, original, around, (wrapper) => replace(target, key, wrapper)))
  }

  getter<Self extends object>(part: Patched, target: Self, key: PropertyKey, around: Around<Self>): void {
    // oxlint-disable-next-line typescript/unbound-method -- the wrapper passes `this` on
    const original = Reflect.getOwnPropertyDescriptor(target, key)?.get
    if (!isThere(part, key, original)) return
    const setGetter = (get: Method): boolean => Reflect.defineProperty(target, key, { get })
    this.add(this.#wrap(part, original, around, (wrapper) => (setGetter(wrapper), () => setGetter(original))))
  }

  /** Wraps `new` for a class. `instanceof` still works, and an instance's `constructor` is the wrapped class. */
  construction(part: Patched, target: object, key: string, around: Around<Method>): void {
    const original = Reflect.get(target, key) as Method | undefined
    if (!isThere(part, key, original)) return
    const proxy = new Proxy(original, {
      construct: (base, args: unknown[], newTarget) =>
        observe(part, around, construct, base, newTarget as Method, args) as object,
    })
    this.add(replace(target, key, proxy))
    const prototype = original.prototype as object | undefined
    if (prototype?.constructor === original) this.add(replace(prototype, 'constructor', proxy))
  }

  #wrap<Self>(part: Patched, original: Method, around: Around<Self>, install: (wrapper: Method) => Undo): Undo {
    let isOn = true
    const apply = (target: Method, self: Self, args: unknown[]): unknown =>
      isOn ? observe(part, around, Reflect.apply, target, self, args) : Reflect.apply(target, self, args)
    const uninstall = install(HOT_PARTS.has(part) ? copyOf(original, apply) : new Proxy(original, { apply }))
    return () => {
      isOn = false
      uninstall()
    }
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

const shared = new WeakMap<object, Map<string, { users: number; patches: Patches }>>()

/**
 * Applies the patches called `name` to `target`, unless they are already applied. The patches are removed when every
 * caller has called its undo.
 */
export function patchOnce(target: object, name: string, apply: (patches: Patches) => void): Undo {
  if (!shared.has(target)) shared.set(target, new Map())
  const set = shared.get(target)!.get(name) ?? { users: 0, patches: new Patches() }
  shared.get(target)!.set(name, set)
  if (!set.users) set.patches.allOrNone(apply)
  set.users++
  return () => {
    if (!--set.users) set.patches.undo()
  }
}

export function prototypeOf(scope: object, className: string): object | undefined {
  return (Reflect.get(scope, className) as { prototype?: object } | undefined)?.prototype
}

/**
 * Wraps a test's callback so that `bookkeeping` runs first. A hook hands the result to the platform in place of the
 * callback.
 */
export function precededBy(callback: Method, bookkeeping: () => void): Method {
  const note = inheritGuard(bookkeeping)
  return function (this: unknown, ...args: unknown[]) {
    note()
    return Reflect.apply(callback, this, args) as unknown
  }
}

// Timing for code that has no `Timer` at hand. The time goes to the timer of the running scope, or else to the global
// timer.
import { BOOLEAN, check, checkOptions, FUNCTION, isRecord, type Rule, STRING } from '../../util/check.js'
import type { Method } from '../../util/patch.js'
import { shared } from '../shared.js'
import { type Timed, Timer, timeWithWaits, WAIT_RULES, type WaitOptions } from './timer.js'

export interface ScopeOptions extends WaitOptions {
  /** @default the timer of the innermost running scope, or else the global one */
  timer?: Timer | undefined
  /**
   * With `false` nothing is timed outside a scope, so a library can leave the call in.
   * @default true
   */
  force?: boolean | undefined
}

export interface TimedOptions extends ScopeOptions {
  /** @default the function's name */
  label?: string | undefined
}

/** Works as a standard decorator and under `experimentalDecorators`. */
export interface TimedDecorator {
  <Fn extends Method>(method: Fn, context: ClassMethodDecoratorContext): Fn
  (target: object, key: string | symbol, descriptor: PropertyDescriptor): PropertyDescriptor
}

// A timer is recognised by its `time` method, because it may come from another copy of this package.
const TIMER: Rule = { allows: (value) => FUNCTION.allows((value as Partial<Timer> | null)?.time), wanted: 'a Timer' }
const SCOPE_RULES = { ...WAIT_RULES, timer: TIMER, force: BOOLEAN }

export function getGlobalTimer(): Timer {
  return (shared.globalTimer ??= new Timer()) as Timer
}

export function setGlobalTimer(timer: Timer): void {
  check('The argument of setGlobalTimer()', timer, TIMER)
  shared.globalTimer = timer
}

/** Puts a new, empty timer in the global one's place. The old one keeps its samples. */
export function resetGlobalTimer(): void {
  shared.globalTimer = undefined
}

function timeInScope(label: string, fn: () => unknown, { timer, force = true, gpu, sync }: ScopeOptions): unknown {
  const sink = shared.provider!.currentSink()
  // With `gpu` or `sync` the caller expects a promise, even if nothing is timed.
  if (!sink && !force) return gpu || sync ? (async () => fn())() : fn()
  if (sink && !timer) return timeWithWaits(label, sink, fn, { gpu, sync })
  return (timer ?? getGlobalTimer()).time(label, fn, { gpu, sync })
}

/** Times `fn` now, and returns what it returns. */
export function timedScope<T, Options extends ScopeOptions = object>(
  label: string,
  fn: () => T,
  options?: Options,
): Timed<T, Options> {
  check('A label', label, STRING)
  check('The second argument of timedScope()', fn, FUNCTION)
  checkOptions('timedScope()', options ?? {}, SCOPE_RULES)
  return timeInScope(label, fn, options ?? {}) as Timed<T, Options>
}

function wrap(fn: Method, options: TimedOptions): Method {
  check('What timed() wraps', fn, { ...FUNCTION, wanted: 'a function or a method' })
  const label = options.label ?? (fn.name || 'anonymous')
  function wrapper(this: unknown, ...args: unknown[]): unknown {
    return timeInScope(label, () => fn.apply(this, args), options)
  }
  return Object.defineProperties(wrapper, { name: { value: fn.name }, length: { value: fn.length } })
}

function decorate(options: TimedOptions, target: unknown, key: unknown, descriptor?: PropertyDescriptor): unknown {
  const named = { ...options, label: options.label ?? String(isRecord(key) ? key.name : key) }
  return descriptor ? { ...descriptor, value: wrap(descriptor.value, named) } : wrap(target as Method, named)
}

/** As a decorator: `@timed`. */
export function timed<Fn extends Method>(method: Fn, context: ClassMethodDecoratorContext): Fn
/** Returns a function that times each call of `fn`. */
export function timed<This, Args extends unknown[], T, Options extends TimedOptions = object>(
  fn: (this: This, ...args: Args) => T,
  options?: Options,
): (this: This, ...args: Args) => Timed<T, Options>
export function timed(target: object, key: string | symbol, descriptor: PropertyDescriptor): PropertyDescriptor
/** As a decorator with options: `@timed({ label })`. */
export function timed(options?: TimedOptions): TimedDecorator
export function timed(first: unknown = {}, second?: unknown, descriptor?: PropertyDescriptor): unknown {
  if (descriptor || (isRecord(second) && 'addInitializer' in second)) return decorate({}, first, second, descriptor)
  const isFactory = isRecord(first)
  const options = (isFactory ? first : (second ?? {})) as TimedOptions
  checkOptions('timed()', options, { label: STRING, ...SCOPE_RULES })
  return isFactory ? decorate.bind(undefined, options) : wrap(first as Method, options)
}

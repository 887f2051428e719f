// Polls that set their timers on the global `setTimeout` and not on Vitest's table of safe ones, and a poll's errors.
import { whenDone } from '../util/outcome.js'
import { type AroundTimer, type Method, Patches, replace, type Undo, wrapGlobalTimer } from '../util/patch.js'
import { asOwnTimer, LONGEST_TIMER } from '../util/realm.js'
import type { Limit } from './timeouts.js'
import type { VitestApi } from './types.js'

type SetTimeout = (callback: () => void, ms: number) => unknown
type Pause = (timeout: number, onExpire: () => void) => Limit

const isFake = (timer: unknown): boolean => 'clock' in Object(timer) || '_isMockFunction' in Object(timer)
const isTimeout = (ms: unknown): ms is number => typeof ms === 'number' && ms > 0 && ms <= LONGEST_TIMER
const wrapped = new WeakSet<object>()

/** A bundler may add a number to the name. */
function isTestingLibrarys(callback: unknown): callback is () => void {
  return (
    typeof callback === 'function' &&
    callback.name.startsWith('handleTimeout') &&
    String(callback).includes('Timed out in waitFor.')
  )
}

/**
 * The function returned pauses Testing Library's `waitFor`, on which `findBy` and `waitForElementToBeRemoved` are built. It needs a DOM, so
 * other realms keep their own timers. Fake timers replace the wrappers as they would the real ones.
 */
export function testingLibraryPauser(pause: Pause): () => void {
  const limits = new Map<unknown, Limit>()
  const set: AroundTimer = (call, args) => {
    const [callback, ms] = args
    if (!isTimeout(ms) || !isTestingLibrarys(callback)) return call(...args)
    // A real timer supplies the id, which fake timers may be asked to clear.
    const id = asOwnTimer(() => call(() => {}, ms))
    limits.set(id, pause(ms, callback))
    return id
  }
  const clear: AroundTimer = (call, args) => {
    limits.get(args[0])?.stop()
    limits.delete(args[0])
    return call(...args)
  }
  return () => {
    if (!('document' in globalThis) || isFake(globalThis.setTimeout)) return
    wrapGlobalTimer('setTimeout', set)
    wrapGlobalTimer('clearTimeout', clear)
  }
}

/** Pauses the polls of snapshot matchers such as `toMatchAriaInlineSnapshot`, which set their timer before any await. */
export function pauseSnapshotPolls(runner: object, pause: Pause): void {
  const client = Object(Reflect.get(runner, 'snapshotClient')) as object
  if (wrapped.has(client)) return
  wrapped.add(client)
  new Patches().method('snapshotPolls', client, 'pollMatchDomain', function (original, args) {
    const { timeout = 1000 } = args[0] as { timeout?: number }
    if (isFake(globalThis.setTimeout) || !isTimeout(timeout)) return original.apply(this, args)
    let limit: Limit | undefined
    const divert: SetTimeout = (callback, ms) => {
      restore()
      return ms === timeout ? (limit = pause(ms, callback)) : globalThis.setTimeout(callback, ms)
    }
    const restore = replace(globalThis, 'setTimeout', divert)
    try {
      return whenDone(
        () => original.apply(this, args),
        () => limit?.stop(),
      )
    } finally {
      restore()
    }
  })
}

/** `expect.poll` keeps its last error to itself, so the assertions that it makes are watched as they fail. */
export function pollErrorWatcher({ Assertion, util }: VitestApi['chai']): (listener: (error: unknown) => void) => Undo {
  // The latest poll is the one that hears.
  const listeners: ((error: unknown) => void)[] = []
  const patches = new Patches()
  function assert(this: object, original: Method, args: unknown[]): unknown {
    try {
      return original.apply(this, args)
    } catch (error) {
      if (util.flag(this, 'poll')) listeners.at(-1)?.(error)
      throw error
    }
  }
  return (listener) => {
    if (listeners.push(listener) === 1) patches.method('pollErrors', Assertion.prototype as object, 'assert', assert)
    return () => {
      if (listeners.includes(listener)) listeners.splice(listeners.indexOf(listener), 1)
      if (!listeners.length) patches.undo()
    }
  }
}

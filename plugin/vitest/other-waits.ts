// Polls that set their timers on the global `setTimeout` and not on Vitest's table of safe ones.
import { plainMember, sourceOf } from '../util/originals.js'
import { whenDone } from '../util/outcome.js'
import { type Around, type Method, Patches, replace } from '../util/patch.js'
import { asOwnTimer, LONGEST_TIMER } from '../util/realm.js'
import type { Limit } from './timeouts.js'

type SetTimeout = (callback: () => void, ms: number) => unknown
type Pause = (timeout: number, onExpire: () => void) => Limit

const isFake = (timer: unknown): boolean => 'clock' in Object(timer) || '_isMockFunction' in Object(timer)
const isTimeout = (ms: unknown): ms is number => typeof ms === 'number' && ms > 0 && ms <= LONGEST_TIMER
const wrapped = new WeakSet<object>()

/**
 * Knows the timeout callback of Testing Library's `waitFor` by its text and name, to which a bundler may add a number.
 */
function isTestingLibrarys(callback: unknown): callback is () => void {
  return (
    typeof callback === 'function' &&
    String(plainMember(callback, 'name')).startsWith('handleTimeout') &&
    sourceOf(callback as Method).includes('Timed out in waitFor.')
  )
}

/**
 * The function returned pauses Testing Library's `waitFor`, on which `findBy` and `waitForElementToBeRemoved` are
 * built. Testing Library needs a DOM, so a realm without one keeps its own timers. Fake timers replace the wrappers as
 * they would the real ones.
 */
export function testingLibraryPauser(pause: Pause): () => void {
  const limits = new Map<unknown, Limit>()
  const set: Around<object> = (proceed, args) => {
    const [callback, ms] = args
    if (!isTimeout(ms) || !isTestingLibrarys(callback)) return proceed()
    // A real timer supplies the id, which fake timers may be asked to clear.
    args[0] = () => {}
    const id = asOwnTimer(proceed)
    limits.set(id, pause(ms, callback))
    return id
  }
  const clear: Around<object> = (proceed, [id]) => {
    limits.get(id)?.stop()
    limits.delete(id)
    return proceed()
  }
  return () => {
    if (!('document' in globalThis) || isFake(globalThis.setTimeout) || wrapped.has(globalThis.setTimeout)) return
    const patches = new Patches()
    patches.method('globalTimers', globalThis, 'setTimeout', set)
    patches.method('globalTimers', globalThis, 'clearTimeout', clear)
    wrapped.add(globalThis.setTimeout)
  }
}

/**
 * Pauses the polls of snapshot matchers such as `toMatchAriaInlineSnapshot`. This relies on `pollMatchDomain` in
 * @vitest/snapshot setting its timer before its first await.
 */
export function pauseSnapshotPolls(runner: object, pause: Pause): void {
  const client = Object(Reflect.get(runner, 'snapshotClient')) as object
  if (wrapped.has(client)) return
  wrapped.add(client)
  new Patches().method('snapshotPolls', client, 'pollMatchDomain', function (proceed, args) {
    const { timeout = 1000 } = args[0] as { timeout?: number }
    if (isFake(globalThis.setTimeout) || !isTimeout(timeout)) return proceed()
    let limit: Limit | undefined
    const divert: SetTimeout = (callback, ms) => {
      restore()
      return ms === timeout ? (limit = pause(ms, callback)) : globalThis.setTimeout(callback, ms)
    }
    const restore = replace(globalThis, 'setTimeout', divert)
    try {
      return whenDone(proceed, () => limit?.stop())
    } finally {
      restore()
    }
  })
}

// Waits that set their timers on the global `setTimeout`, and not on Vitest's table of safe ones.
import { whenDone } from '../platform/outcome.js'
import { Patches, replace } from '../platform/patch.js'
import { asOwnTimer } from '../platform/realm.js'
import { Object, Reflect } from '../text/builtins.js'
import type { Limit } from './timeouts.js'

type SetTimeout = (callback: () => void, ms: number) => unknown
type Pause = (timeout: number, onExpire: () => void) => Limit

const isFake = (timer: unknown): boolean => 'clock' in Object(timer) || '_isMockFunction' in Object(timer)
const isTimeout = (ms: unknown): ms is number => typeof ms === 'number' && ms > 0 && ms < 2 ** 31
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
 * Pauses Testing Library's `waitFor`, on which `findBy` and `waitForElementToBeRemoved` are built. It needs a DOM, so
 * other realms keep their own timers. Fake timers replace the wrappers as they would the real ones.
 */
export function pauseTestingLibrary(pause: Pause): void {
  const { setTimeout, clearTimeout } = globalThis
  if (!('document' in globalThis) || wrapped.has(setTimeout) || isFake(setTimeout) || !clearTimeout) return
  const limits = new Map<unknown, Limit>()
  // Proxies, so that what hangs on Node's functions stays in reach.
  const set = new Proxy(setTimeout, {
    apply(real, self, args: unknown[]): unknown {
      const [callback, ms] = args
      if (!isTimeout(ms) || !isTestingLibrarys(callback)) return Reflect.apply(real, self, args)
      // A real timer supplies the id, which fake timers may be asked to clear.
      const id: unknown = asOwnTimer((): unknown => Reflect.apply(real, self, [() => {}, ms]))
      limits.set(id, pause(ms, callback))
      return id
    },
  })
  const clear = new Proxy(clearTimeout, {
    apply(real, self, args: unknown[]): unknown {
      limits.get(args[0])?.stop()
      limits.delete(args[0])
      return Reflect.apply(real, self, args)
    },
  })
  wrapped.add(set)
  Reflect.set(globalThis, 'setTimeout', set)
  Reflect.set(globalThis, 'clearTimeout', clear)
}

/** Pauses the polls of snapshot matchers such as `toMatchAriaInlineSnapshot`, which set their timer before any await. */
export function pauseSnapshotPolls(runner: object, pause: Pause): void {
  const client = Object(Reflect.get(runner, 'snapshotClient')) as object
  if (wrapped.has(client)) return
  wrapped.add(client)
  new Patches().method(client, 'pollMatchDomain', function (original, args) {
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

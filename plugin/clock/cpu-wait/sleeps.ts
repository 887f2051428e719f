// Notes the timers that tests set, since no busy machine excuses a sleep. The timers themselves are left as they are.
import type { Undo } from '../../platform/patch.js'
import { isSettingOwnTimer, now, timers } from '../../platform/realm.js'
import { Number, Object, Reflect } from '../../text/builtins.js'
import { bus } from '../bus.js'

/** In ms. Shorter timers are those of polls and animations, and are too many to note. */
const SHORTEST = 20
const MOST_PENDING = 10_000

function noteTimer(ms: unknown, wasCleared: () => boolean): void {
  if (typeof ms !== 'number' || ms < SHORTEST || isSettingOwnTimer()) return
  const from = now()
  bus.ledger.cpu?.noteSleep({ from, to: from + ms, owner: bus.findOwner(), wasCleared })
}

interface NodeTimer {
  _idleTimeout: number
  _repeat: unknown
  _onTimeout: unknown
  hasRef(): boolean
}

/** Vitest sets this timer as a test starts, to send results in batches. No test waits for it. */
function isVitestsThrottle({ _idleTimeout: ms, _onTimeout: callback }: NodeTimer): boolean {
  return ms === 100 && /\bcall\.(?:bind\(this\)\(\.\.\.|apply\(this, )args\)/.test(String(callback))
}

/** Every timer in Node is given this field as it is made, whichever function sets it. An async hook would slow promises. */
export function watchNodeTimers(): Undo {
  const sample = timers.setTimeout(() => {}, 0)
  timers.clearTimeout(sample)
  const prototype = Reflect.getPrototypeOf(Object(sample) as object)
  if (!prototype || !Object.hasOwn(Object(sample) as object, '_idleTimeout')) return () => {}
  function set(this: NodeTimer, ms: number): void {
    Reflect.defineProperty(this, '_idleTimeout', { value: ms, writable: true, enumerable: true, configurable: true })
    if (ms < SHORTEST) return
    // Nothing waits for an interval as a whole, or for a timer that does not keep the process alive.
    noteTimer(ms, () => this._idleTimeout < 0 || Boolean(this._repeat) || !this.hasRef() || isVitestsThrottle(this))
  }
  Reflect.defineProperty(prototype, '_idleTimeout', { configurable: true, set })
  return () => Reflect.deleteProperty(prototype, '_idleTimeout')
}

export function watchPageTimers(): void {
  const { setTimeout, clearTimeout } = globalThis
  const pending = new Map<unknown, { due: number; wasCleared: boolean }>()
  globalThis.setTimeout = new Proxy(setTimeout, {
    apply(real, self, args: unknown[]): unknown {
      const id: unknown = Reflect.apply(real, self, args)
      const ms = Number(args[1])
      if (!(ms >= SHORTEST)) return id
      const timer = { due: now() + ms, wasCleared: false }
      pending.set(id, timer)
      if (pending.size > MOST_PENDING) pending.delete(pending.keys().next().value)
      noteTimer(ms, () => timer.wasCleared)
      return id
    },
  })
  globalThis.clearTimeout = new Proxy(clearTimeout, {
    apply(real, self, args: unknown[]): unknown {
      const timer = pending.get(args[0])
      if (timer && now() < timer.due) timer.wasCleared = true
      return Reflect.apply(real, self, args)
    },
  })
}

// Hears of each timer in Node as it fires, whichever function has set it. A timer that is cleared costs next to
// nothing, and none is kept alive. An async hook would do the same, but slows every promise.
import type { Owner } from '../../clock/owner.js'
import { reportMissing } from '../../util/patch-table.js'
import type { Method, Undo } from '../../util/patch.js'
import { afterThisCode, isSettingOwnTimer, now, timers } from '../../util/realm.js'
import type { Activity, TimerNote } from './activity.js'

// Registered, as in the vm pools a timer may outlive the copy of this module that saw it made.
const REPEAT = Symbol.for('vitest-compile-clock.repeat')
const MADE_AT = Symbol.for('vitest-compile-clock.made-at')

interface NodeTimer {
  _idleStart: number
  _idleTimeout: number
  _onTimeout: unknown
  _destroyed: boolean
  hasRef(): boolean
  [REPEAT]: unknown
  /** NaN for a timer of the plugin's or Vitest's. */
  [MADE_AT]: number
}

/** In ms. Node's timers count in whole ms, and so may fire this early by the clock. */
const ROUNDING = 2
/** Of the timers that are pending, for a message. */
const MOST_KEPT = 1000

/** Vitest sets this timer as a test starts, to send results in batches. No test waits for it. */
function isVitestsThrottle({ _idleTimeout: ms, _onTimeout: callback }: NodeTimer): boolean {
  if (ms !== 100) return false
  if (/\bcall\.(?:bind\(this\)\(\.\.\.|apply\(this, )args\)/.test(String(callback))) return true
  // Vitest names its callback so, in every version that has been seen.
  if ((callback as Method | null)?.name === 'bound call') reportMissing('throttle')
  return false
}

/** Node gives a timer its `_repeat` as it is made, and reads that only around the call of its callback. */
export function watchNodeTimers(activity: Activity): Undo {
  const sample = Object(timers.setTimeout(() => {}, 1)) as NodeTimer
  const loopClockBehind = now() - sample._idleStart
  timers.clearTimeout(sample as object)
  if (!('_repeat' in sample) || !(loopClockBehind > -Infinity)) {
    reportMissing('nodeTimers')
    return () => {}
  }

  function describe(timer: NodeTimer, owner: Owner | undefined): TimerNote[] {
    if (!(timer[MADE_AT] >= 0) || timer._idleTimeout < 0 || isVitestsThrottle(timer)) return []
    const from = timer._idleStart + loopClockBehind
    const isChore = !timer.hasRef() && timer[MADE_AT] < (owner?.start ?? 0)
    return [{ from, to: from + timer._idleTimeout, owner, isSleep: timer.hasRef() && !timer[REPEAT], isChore }]
  }

  let fresh: NodeTimer[] = []
  let pending: { timer: WeakRef<NodeTimer>; owner: Owner | undefined }[] = []
  function keepPending(): void {
    const owner = activity.findOwner()
    for (const timer of fresh.slice(-MOST_KEPT)) {
      if (!timer._destroyed) pending.push({ timer: new WeakRef(timer), owner })
    }
    if (pending.length > 2 * MOST_KEPT) pending = pending.slice(-MOST_KEPT)
    fresh = []
  }
  activity.pendingTimers.add(() =>
    pending.flatMap(({ timer, owner }) =>
      timer.deref()?._destroyed === false
        ? describe(timer.deref()!, owner).map((note) => ({ ...note, callback: timer.deref()!._onTimeout }))
        : [],
    ),
  )

  function set(this: NodeTimer, repeat: unknown): void {
    this[REPEAT] = repeat
    this[MADE_AT] = isSettingOwnTimer() ? NaN : now()
    if (isSettingOwnTimer()) return
    if (!fresh.length) afterThisCode(keepPending)
    else if (fresh[fresh.length - 1]!._destroyed) fresh.pop()
    fresh.push(this)
  }

  const firing = new WeakSet<NodeTimer>()
  function get(this: NodeTimer): unknown {
    // The second read comes after the callback.
    if (!firing.delete(this) && now() + ROUNDING >= this._idleStart + loopClockBehind + this._idleTimeout) {
      firing.add(this)
      for (const timer of describe(this, activity.findOwner())) {
        for (const listener of activity.listeners) listener.onTimer?.(timer)
      }
    }
    return this[REPEAT]
  }

  const prototype = Reflect.getPrototypeOf(sample)!
  Reflect.defineProperty(prototype, '_repeat', { configurable: true, get, set })
  // It stays, or an interval that is running would stop. The next file's copy takes its place.
  return () => void (pending = [])
}

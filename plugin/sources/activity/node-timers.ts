// Hears of Node's timers as they come due, whichever function has set them, and lists those that are pending. Node keeps
// the timers of each duration in one list (`TimersList` in its lib/internal/timers.js), and reads the list's `msecs` just
// before it runs them. So only the lists are hooked: a timer is left as it is, and costs nothing to set or clear.
import { guard } from '../../util/guard.js'
import { nodeApi } from '../../util/node-api.js'
import { sourceOf } from '../../util/originals.js'
import { reportMissing } from '../../util/patch-table.js'
import type { Method, Undo } from '../../util/patch.js'
import { isOwnTimer, now, timers } from '../../util/realm.js'
import type { Activity, TimerNote } from './activity.js'

// The key under which a list keeps its duration. The symbol is registered, because in the vm pools a list may outlive
// the copy of this module that saw it made.
const DURATION = Symbol.for('vitest-compile-clock.duration')

/** A list and its timers form a ring, in which `_idlePrev` leads from the list to its oldest timer and on to the newest. */
interface Link {
  _idlePrev: Link
}

interface TimerList extends Link {
  msecs?: number
  [DURATION]: number
}

interface NodeTimer extends Link {
  _idleStart: number
  _idleTimeout: number
  _onTimeout: unknown
  _repeat: unknown
  hasRef(): boolean
}

/** In ms. Node's timers count in whole ms, and so may fire this early by the clock. */
const ROUNDING = 2
/** The most pending timers of one list that are collected for a message. */
const MOST_LISTED = 1000
/** In ms: the timer that Vitest sets as a test starts, to send results in batches. */
const THROTTLE = 100

/**
 * Whether `timer` is the one with which Vitest batches results, which no test waits for. The timer is recognised by its
 * duration and its callback's source. See `throttle` and `sendTasksUpdateThrottled` in `@vitest/runner`
 * (`dist/chunk-artifact.js` in 4.1).
 */
function isVitestsThrottle({ _idleTimeout: ms, _onTimeout: callback }: NodeTimer): boolean {
  if (ms !== THROTTLE || typeof callback !== 'function' || nodeApi!.isProxy(callback)) return false
  if (/\bcall\.(?:bind\(this\)\(\.\.\.|apply\(this, )args\)/.test(sourceOf(callback as Method))) return true
  // A callback with this name but other source text suggests that Vitest's throttle has changed.
  if (callback.name === 'bound call') reportMissing('throttle')
  return false
}

function* timersIn(list: TimerList): Generator<NodeTimer> {
  for (let link = list._idlePrev; link !== list; link = link._idlePrev) yield link as NodeTimer
}

export function watchNodeTimers(activity: Activity): Undo {
  const sample = Object(timers.setTimeout(() => {}, THROTTLE)) as NodeTimer
  const loopClockBehind = now() - sample._idleStart
  const throttles = sample._idlePrev as TimerList | undefined
  timers.clearTimeout(sample as object)
  if (throttles?.msecs !== THROTTLE || !(loopClockBehind > -Infinity)) {
    reportMissing('nodeTimers')
    return () => {}
  }

  function describe(timer: NodeTimer): TimerNote | undefined {
    if (isOwnTimer(timer) || isVitestsThrottle(timer)) return undefined
    const from = timer._idleStart + loopClockBehind
    const isSleep = !timer._repeat && timer.hasRef()
    return { from, to: from + timer._idleTimeout, owner: activity.findOwner(timer), isSleep }
  }

  const lists = new Map<number, TimerList>()
  let pruneAt = MOST_LISTED
  function remember(list: TimerList, ms: number): void {
    if (lists.set(ms, list).size < pruneAt) return
    for (const [each, other] of lists) if (other !== list && other._idlePrev === other) lists.delete(each)
    pruneAt = MOST_LISTED + 2 * lists.size
  }

  function listPending(): TimerNote[] {
    const notes: TimerNote[] = []
    for (const list of lists.values()) {
      const most = notes.length + MOST_LISTED
      for (const timer of timersIn(list)) {
        const note = describe(timer)
        if (note && notes.push({ ...note, callback: timer._onTimeout }) === most) break
      }
    }
    return notes
  }

  const tellOfDue = guard('nodeTimers', (list: TimerList) => {
    const setBy = now() + ROUNDING - loopClockBehind - list[DURATION]
    let last: TimerNote | undefined
    for (const timer of timersIn(list)) {
      if (timer._idleStart > setBy) return
      const note = describe(timer)
      // Timers that one owner set in the same ms would give equal notes, so listeners hear only of the first.
      if (!note || (note.from === last?.from && note.owner === last.owner && note.isSleep === last.isSleep)) continue
      for (const listener of activity.listeners) listener.onTimer?.(note)
      last = note
    }
  })

  Reflect.defineProperty(Reflect.getPrototypeOf(throttles)!, 'msecs', {
    configurable: true,
    get(this: TimerList) {
      // Node also reads `msecs` when it drops a list whose last timer has been cleared. No timer is due then.
      if (this._idlePrev !== this) tellOfDue(this)
      return this[DURATION]
    },
    set(this: TimerList, ms: number) {
      remember(this, (this[DURATION] = ms))
    },
  })
  // Vitest's own timer may have made the list for this duration already, and a test's timers would join that list. Its
  // own `msecs` property would hide the accessor, so the value is set again through the accessor.
  delete throttles.msecs
  throttles.msecs = THROTTLE
  activity.pendingTimers.add(listPending)
  // The undo leaves the accessor in place, because existing lists have no `msecs` without it. In the vm pools, the next
  // file's copy of this module replaces it.
  return () => lists.clear()
}

// Notes the timers that tests set, since no busy machine excuses a sleep. They fire as they would have.
import { type Method, Patches, prototypeOf, replace, type Undo } from '../../platform/patch.js'
import { afterThisCode, isSettingOwnTimer, now, timers } from '../../platform/realm.js'
import { Number, Object, Reflect } from '../../text/builtins.js'
import { bus } from '../bus.js'
import type { Sleep } from './account.js'
import { LONGEST_INTERVAL } from './slept.js'

/** In ms. Shorter timers are those of polls and animations, and are too many to note. */
const SHORTEST = 20
const MOST_PENDING = 10_000

function noteTimer(ms: unknown, wasCleared: () => boolean, isGuard = false): Sleep | undefined {
  if (typeof ms !== 'number' || !(ms >= SHORTEST) || isSettingOwnTimer()) return undefined
  const from = now()
  const sleep = { from, to: from + ms, owner: bus.findOwner(), wasCleared, isGuard }
  bus.ledger.cpu?.noteSleep(sleep)
  return sleep
}

/** An interval that stops itself, as a countdown does, was one long sleep. Any other only ran beside the test. */
function watchTicks(sleep: Sleep, callback: Method, hasStopped: () => boolean): Method {
  const period = sleep.to - sleep.from
  let due = sleep.from
  return new Proxy(callback, {
    apply(real, self, args: unknown[]): unknown {
      due += period
      const result: unknown = Reflect.apply(real, self, args)
      if (hasStopped()) Object.assign(sleep, { to: due, wasCleared: () => false })
      return result
    },
  })
}

function watchSignals(patches: Patches): void {
  const signals = Object(globalThis.AbortSignal) as object
  if (!Reflect.getOwnPropertyDescriptor(signals, 'timeout')?.writable) return
  patches.method(signals, 'timeout', function (original, args) {
    const signal = original.apply(this, args)
    noteTimer(args[0], () => false, true)
    return signal
  })
}

interface NodeTimer {
  _idleTimeout: number
  _repeat: unknown
  _onTimeout: Method | null
  hasRef(): boolean
}

/** Vitest sets this timer as a test starts, to send results in batches. No test waits for it. */
function isVitestsThrottle({ _idleTimeout: ms, _onTimeout: callback }: NodeTimer): boolean {
  return ms === 100 && /\bcall\.(?:bind\(this\)\(\.\.\.|apply\(this, )args\)/.test(String(callback))
}

function noteNodeTimer(timer: NodeTimer, ms: number): void {
  const isCleared = (): boolean => timer._idleTimeout < 0
  // Libraries keep house with timers that do not keep the process alive.
  const sleep = noteTimer(
    ms,
    () => isCleared() || Boolean(timer._repeat) || !timer.hasRef() || isVitestsThrottle(timer),
  )
  if (!sleep || ms <= LONGEST_INTERVAL) return
  // The timer has no other fields yet.
  afterThisCode(() => {
    const { _repeat: repeats, _onTimeout: callback } = timer
    if (repeats && callback && timer.hasRef()) timer._onTimeout = watchTicks(sleep, callback, isCleared)
  })
}

/** Every timer in Node is given this field as it is made, whichever function sets it. An async hook would slow promises. */
export function watchNodeTimers(): Undo {
  const patches = new Patches()
  watchSignals(patches)
  const sample = timers.setTimeout(() => {}, 0)
  timers.clearTimeout(sample)
  const prototype = Reflect.getPrototypeOf(Object(sample) as object)
  if (!prototype || !Object.hasOwn(Object(sample) as object, '_idleTimeout')) return patches.undo
  function set(this: NodeTimer, ms: number): void {
    Reflect.defineProperty(this, '_idleTimeout', { value: ms, writable: true, enumerable: true, configurable: true })
    noteNodeTimer(this, ms)
  }
  Reflect.defineProperty(prototype, '_idleTimeout', { configurable: true, set })
  patches.add(() => Reflect.deleteProperty(prototype, '_idleTimeout'))
  return patches.undo
}

/** A Proxy, so that it still reads as the browser's own function. */
function wrapGlobal(name: string, around: (real: Method, args: unknown[]) => unknown): Undo {
  const apply = (real: Method, self: unknown, args: unknown[]): unknown =>
    around((...given: unknown[]): unknown => Reflect.apply(real, self, given), args)
  return replace(globalThis, name, new Proxy(Reflect.get(globalThis, name) as Method, { apply }))
}

/** A page's timer is only a number, so its state is kept here. */
interface PageTimer {
  due: number
  wasCleared: boolean
}

export function watchPageTimers(): Undo {
  const pending = new Map<unknown, PageTimer>()
  function keep(id: unknown, timer: PageTimer): unknown {
    pending.set(id, timer)
    if (pending.size > MOST_PENDING) pending.delete(pending.keys().next().value)
    return id
  }

  function setTimeout(real: Method, args: unknown[]): unknown {
    const id = real(...args)
    const ms = Number(args[1])
    const timer = { due: now() + ms, wasCleared: false }
    return noteTimer(ms, () => timer.wasCleared) ? keep(id, timer) : id
  }

  function setInterval(real: Method, args: unknown[]): unknown {
    const [callback, ...rest] = args
    const ms = Number(args[1])
    const sleep = typeof callback === 'function' && ms > LONGEST_INTERVAL && noteTimer(ms, () => true)
    if (!sleep) return real(...args)
    const timer = { due: Infinity, wasCleared: false }
    const watched = watchTicks(sleep, callback as Method, () => timer.wasCleared)
    return keep(real(watched, ...rest), timer)
  }

  function clear(real: Method, args: unknown[]): unknown {
    const timer = pending.get(args[0])
    if (timer && now() < timer.due) timer.wasCleared = true
    return real(...args)
  }

  const patches = new Patches()
  for (const [name, around] of Object.entries({ setTimeout, setInterval, clearTimeout: clear, clearInterval: clear })) {
    patches.add(wrapGlobal(name, around))
  }
  patches.method(prototypeOf(globalThis, 'Scheduler') ?? {}, 'postTask', function (original, args) {
    const { delay, signal } = Object(args[1]) as { delay?: number; signal?: AbortSignal }
    noteTimer(delay, () => Boolean(signal?.aborted))
    return original.apply(this, args)
  })
  watchSignals(patches)
  return patches.undo
}

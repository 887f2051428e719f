// What the code under test may have been waiting for, which only the strict reading needs. It is watched only in a file
// that has a budget or a baseline, since that wraps the clocks.
import type { Activity, Awaitable } from '../sources/activity/activity.js'
import { Patches, prototypeOf } from '../util/patch.js'
import { dateNow, immediates, now, timers } from '../util/realm.js'
import { History } from './counts.js'
import type { Wait } from './readings.js'

/** Adds the hooks of Node, or of a page. */
export type WatchWaits = (log: WaitLog, patches: Patches) => void

/** One more than a stopwatch needs. */
const KEEPS_READING = 3
/** In ms. A date this close to the present was read from the clock. */
const JUST_READ = 2

export const TIMER = { on: 'a timer' }
export const REQUEST = { on: 'a request or connection' }
export const BLOCKING_WAIT = { on: 'Atomics.wait' }
const CLOCK = { on: 'code that kept reading the clock' }

export type Subject = Pick<Wait, 'on' | 'helper'>

/** A poll may wait for a change anywhere, and a user's browser command may do anything. */
const WAITS: Partial<Record<Awaitable, Subject>> = {
  'request': REQUEST,
  'poll': { on: 'a poll' },
  'command': { on: 'a browser command' },
  'animation frame': { on: 'an animation frame' },
  'hardware GPU': { on: "a hardware GPU's work" },
}

/** Code may keep a reference to a clock as it loads, so such a file is watched from its start. */
export const namesBudget = (source: string): boolean => /\b(?:expectWithin|runBudget)\b/.test(source)

export class WaitLog {
  readonly #activity: Activity
  readonly #watchPlace: WatchWaits
  readonly #patches = new Patches()
  readonly #waits = new History<Wait>()
  /** Of each subject, so that a run of waits takes the room of one. */
  readonly #latest = new Map<string, Wait>()
  readonly #connections = new WeakMap<object, { since: number; awaitsReply: boolean }>()
  readonly #flushes: (() => void)[] = []
  #watchedSince = Infinity
  #clockReads: { from: number; to: number; count: number } | undefined

  constructor(activity: Activity, watchPlace: WatchWaits) {
    this.#activity = activity
    this.#watchPlace = watchPlace
  }

  get isWatching(): boolean {
    return this.#watchedSince < Infinity
  }

  /** It goes on until `stop`. */
  watch(): void {
    if (this.isWatching) return
    this.#watchedSince = now()
    this.#patches.add(
      this.#activity.listen({
        onTimer: ({ from, to, isChore }) => isChore || this.add(TIMER, from, to),
        onWait: (on) => WAITS[on] && this.begin(WAITS[on]),
      }),
    )
    this.#watchClocks()
    this.#watchAtomics()
    this.#watchPlace(this, this.#patches)
  }

  stop(): void {
    this.#patches.undo()
    this.#watchedSince = Infinity
    this.#flushes.length = 0
    this.#waits.clear()
    this.#latest.clear()
  }

  add(subject: Subject, from: number, to = now()): void {
    const key = `${subject.on} ${subject.helper}`
    const latest = this.#latest.get(key)
    if (latest && from <= latest.to && to >= latest.from) {
      Object.assign(latest, { from: Math.min(from, latest.from), to: Math.max(to, latest.to) })
      return
    }
    const wait = { ...subject, from, to }
    this.#latest.set(key, wait)
    this.#waits.add(wait)
  }

  /** The wait counts only if the function returned is called. */
  begin(subject: Subject): () => void {
    const from = now()
    return () => this.add(subject, from)
  }

  /** Something was sent on a socket or a port, or to a Worker or a child. */
  sent(connection: object): void {
    if (!this.#connections.get(connection)?.awaitsReply) {
      this.#connections.set(connection, { since: now(), awaitsReply: true })
    }
  }

  /** With no request open, the code may have waited for this since the last delivery. */
  delivered(connection: object, subject: Subject): void {
    this.add(subject, this.#connections.get(connection)?.since ?? this.#watchedSince)
    this.#connections.set(connection, { since: now(), awaitsReply: false })
  }

  /** For waits that the platform hands over in batches. */
  beforeReading(flush: () => void): void {
    this.#flushes.push(flush)
  }

  since(time: number): Wait[] {
    for (const flush of this.#flushes) flush()
    this.#noteClockReads()
    const unwatchedUntil = Math.max(this.#watchedSince, this.#waits.keptSince)
    const unwatched = { on: 'time in which no budget had been stated', from: time, to: unwatchedUntil }
    // A wait that has grown by merging may stand far back in the history.
    const waits = new Set([...this.#waits.since(-Infinity), unwatched])
    return [...waits].filter(({ to }) => to > time).map((wait) => ({ ...wait }))
  }

  readonly onClockRead = (): void => {
    const time = now()
    if (!this.#clockReads) {
      this.#clockReads = { from: time, to: time, count: 0 }
      this.#endClockReadsSoon(0)
    }
    this.#clockReads.to = time
    this.#clockReads.count++
  }

  /** A run of reads ends with a turn of the event loop that has none. */
  #endClockReadsSoon(countSoFar: number): void {
    const check = (): void => {
      const { count } = this.#clockReads!
      if (count > countSoFar) return this.#endClockReadsSoon(count)
      this.#noteClockReads()
      this.#clockReads = undefined
    }
    if (immediates) immediates.setImmediate(check)
    else timers.setTimeout(check, 0)
  }

  #noteClockReads(): void {
    const reads = this.#clockReads
    if (reads && reads.count >= KEEPS_READING && this.isWatching) this.add(CLOCK, reads.from, reads.to)
  }

  /** Wraps a function that gives the time, unless it is frozen or faked. */
  watchClock(target: object | null | undefined, name: string, isRead = (_result: unknown) => true): void {
    if (!target || 'clock' in target || !Reflect.getOwnPropertyDescriptor(target, name)?.writable) return
    const { onClockRead } = this
    this.#patches.method('clocks', target, name, function (original, args) {
      const result = original.apply(this, args)
      if (isRead(result)) onClockRead()
      return result
    })
  }

  #watchAtomics(): void {
    if (!globalThis.Atomics || Object.isFrozen(globalThis.Atomics)) return
    const begin = (): (() => void) => this.begin(BLOCKING_WAIT)
    this.#patches.method('asyncWaits', globalThis.Atomics, 'waitAsync', function (original, args) {
      const result = original.apply(this, args) as { value: unknown }
      void Promise.resolve(result.value).then(begin())
      return result
    })
  }

  #watchClocks(): void {
    this.watchClock(globalThis.Date, 'now')
    this.watchClock(Reflect.getPrototypeOf(Object(globalThis.performance) as object), 'now')
    // `new Date()` is seen by its use, as a wrapped constructor would show in `date.constructor`.
    const start = dateNow()
    const isPresent = (time: unknown): boolean =>
      (time as number) >= start && Math.abs(dateNow() - (time as number)) <= JUST_READ
    for (const name of ['getTime', 'valueOf']) this.watchClock(prototypeOf(globalThis, 'Date'), name, isPresent)
  }
}

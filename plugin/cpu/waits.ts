// What the code under test may have been waiting for, which only the strict reading needs. It is watched only in a file
// that has a budget or a baseline, since that wraps the clocks.
import type { Period } from '../protocol.js'
import type { Activity, Awaitable } from '../sources/activity/activity.js'
import { addSample, type CpuRecord, samplesIn, type Wait } from '../timeline/timeline.js'
import { isCalledByVitest } from '../util/call-site.js'
import { isSwitchedOff } from '../util/guard.js'
import { sumOf } from '../util/numbers.js'
import type { Patched } from '../util/patch-table.js'
import { type Method, Patches, precededBy, prototypeOf } from '../util/patch.js'
import { dateNow, now, thenOf } from '../util/realm.js'

/** Adds the hooks of Node, or of a page. */
export type WatchWaits = (log: WaitLog, patches: Patches) => void

/** Timing something reads the clock twice. A third read suggests a loop that waits for the clock. */
const KEEPS_READING = 3
/** In ms. A date this close to the present was read from the clock. */
const JUST_READ = 2

export const TIMER = { on: 'a timer' }
export const REQUEST = { on: 'a request or connection' }
const LOCK = { on: 'a lock' }
export const BLOCKING_WAIT = { on: 'Atomics.wait' }
export const UNWATCHED = { on: 'time in which the plugin was not watching for waits' }
const CLOCK = { on: 'code that kept reading the clock' }

/** If the hook on one of these has failed, waits go unseen. */
const NEEDED: Patched[] = [
  'nodeCallbacks',
  'nodeTimers',
  'blockingCalls',
  'globalTimers',
  'pageActivity',
  'pageWaits',
  'asyncWaits',
  'clocks',
]

export type Subject = Pick<Wait, 'on' | 'helper'>

/** A poll may wait for a change anywhere, and a user's browser command may do anything. */
const WAITS: Partial<Record<Awaitable, Subject>> = {
  'request': REQUEST,
  'poll': { on: 'a poll' },
  'command': { on: 'a browser command' },
  'animation frame': { on: 'an animation frame' },
  'hardware GPU': { on: "a hardware GPU's work" },
}

/**
 * Whether a test file's source mentions a budget. Code may keep a reference to a clock as it loads, so such a file is
 * watched from its start.
 */
export const namesBudget = (source: string): boolean => /\b(?:expectWithin|runBudget)\b/.test(source)

export class WaitLog {
  readonly #activity: Activity
  readonly #watchPlace: WatchWaits
  readonly #patches = new Patches()
  readonly #record: CpuRecord
  /** The latest wait for each subject. A wait that overlaps it is merged into it, to save room. */
  readonly #latest = new Map<string, Wait>()
  readonly #connections = new WeakMap<object, { since: number; awaitsReply: boolean }>()
  readonly #checks: (() => void)[] = []
  #watchedSince = Infinity
  #latestReads: CpuRecord['clockReads'][number] | undefined

  constructor(record: CpuRecord, activity: Activity, watchPlace: WatchWaits) {
    this.#record = record
    this.#activity = activity
    this.#watchPlace = watchPlace
  }

  get isWatching(): boolean {
    return this.#watchedSince < Infinity
  }

  /** Starts to watch for waits, until `stop`. */
  watch(): void {
    if (this.isWatching) return
    this.#watchedSince = now()
    this.#patches.add(
      this.#activity.listen({
        onTimer: ({ from, to }) => this.add(TIMER, from, to),
        onWait: (on) => WAITS[on] && this.begin(WAITS[on]),
      }),
    )
    this.#watchClocks()
    this.#watchAsyncWaits()
    this.#watchPlace(this, this.#patches)
    this.checkpoint()
  }

  stop(): void {
    this.#patches.undo()
    this.#watchedSince = Infinity
    this.#checks.length = 0
    this.#latestReads = undefined
    this.#record.waits.length = this.#record.clockReads.length = 0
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
    this.#watchedSince = addSample(this.#record.waits, wait) ?? this.#watchedSince
  }

  /** Starts a wait, which is logged only if the function returned is called. */
  begin(subject: Subject): () => void {
    const from = now()
    return () => this.add(subject, from)
  }

  /** Notes that something was sent on a socket or a port, or to a Worker or a child. */
  sent(connection: object): void {
    if (!this.#connections.get(connection)?.awaitsReply) {
      this.#connections.set(connection, { since: now(), awaitsReply: true })
    }
  }

  /**
   * Logs the wait for a message that has arrived. The wait began as the request was sent or, with no request open, at
   * the last delivery.
   */
  delivered(connection: object, subject: Subject): void {
    this.add(subject, this.#connections.get(connection)?.since ?? this.#watchedSince)
    this.#connections.set(connection, { since: now(), awaitsReply: false })
  }

  atEachCheckpoint(check: () => void): void {
    this.#checks.push(check)
  }

  /**
   * Brings the log up to date. A checkpoint comes as each stretch starts and as it is judged, so that no group of clock
   * reads straddles either moment.
   */
  checkpoint(): void {
    for (const check of this.#checks) check()
    this.#latestReads = undefined
  }

  within(period: Period): Wait[] {
    this.checkpoint()
    const watchedSince = NEEDED.some(isSwitchedOff) ? Infinity : this.#watchedSince
    const on = watchedSince === Infinity && this.isWatching ? UNWATCHED.on : 'time in which no budget had been stated'
    const unwatched = { on, from: period.from, to: watchedSince }
    // The whole list is searched, as a wait that has grown by merging may stand far back in it.
    const waits = [...this.#record.waits, unwatched, ...this.#clockWaitWithin(period)]
    return waits.filter(({ to }) => to > period.from).map((wait) => ({ ...wait }))
  }

  /**
   * Code that keeps reading a clock may be waiting for it from its first read to its last, whatever it does between.
   */
  #clockWaitWithin(period: Period): Wait[] {
    const reads = samplesIn(this.#record.clockReads, period)
    const count = sumOf(reads, (each) => each.count)
    return count < KEEPS_READING ? [] : [{ ...CLOCK, from: reads[0]!.from, to: reads.at(-1)!.to }]
  }

  #onClockRead(): void {
    // Vitest reads the clock for each `console.log`. Finding the caller is slow, so that stops once it no longer
    // matters.
    if ((this.#latestReads?.count ?? 0) < KEEPS_READING && isCalledByVitest()) return
    const time = now()
    if (!this.#latestReads) addSample(this.#record.clockReads, (this.#latestReads = { from: time, to: time, count: 0 }))
    this.#latestReads.to = time
    this.#latestReads.count++
  }

  /** Wraps a function that gives the time, unless it is frozen or faked. */
  watchClock(target: object | null | undefined, name: string, isRead = (_result: unknown) => true): void {
    if (!target || 'clock' in target || !Reflect.getOwnPropertyDescriptor(target, name)?.writable) return
    this.#patches.method('clocks', target, name, (proceed) => {
      const result = proceed()
      if (isRead(result)) this.#onClockRead()
      return result
    })
  }

  /**
   * Watches `Atomics.waitAsync` and `navigator.locks.request`. Neither has a callback that Node's hooks would report,
   * and another thread or frame can hold either up.
   */
  #watchAsyncWaits(): void {
    const atomics = Object.isFrozen(globalThis.Atomics) ? {} : globalThis.Atomics
    this.#patches.method('asyncWaits', atomics, 'waitAsync', (proceed) => {
      const result = proceed() as { value: unknown }
      void thenOf(Promise.resolve(result.value), this.begin(BLOCKING_WAIT))
      return result
    })
    const locks = Reflect.getPrototypeOf(Object(globalThis.navigator?.locks) as object)!
    this.#patches.method('asyncWaits', locks, 'request', (proceed, args) => {
      const callback: unknown = args.at(-1)
      if (typeof callback === 'function') args[args.length - 1] = precededBy(callback as Method, this.begin(LOCK))
      return proceed()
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

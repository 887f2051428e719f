// Tracks what tests start and wait for besides compiles: Workers, child processes, connections, requests and timers.
// node.ts and page.ts hook each such call once, and report it to the `Activity`. Other parts of the plugin listen to
// the `Activity`, or ask it what is still pending when a test times out.
import type { ChildProcess } from 'node:child_process'
import type { Worker } from 'node:worker_threads'
import type { Clock } from '../../clock/clock.js'
import { intersection, type Interval, totalOf, union } from '../../timeline/intervals.js'
import { mayBelongTo, type Owner } from '../../clock/owner.js'
import type { Period } from '../../protocol.js'
import { CallSite } from '../../util/call-site.js'
import type { Undo } from '../../util/patch.js'
import { now, runtime } from '../../util/realm.js'

/** A timer, from when it was set until it is due. */
export interface TimerNote extends Period {
  owner: Owner | undefined
  /** Whether a test may be waiting for the timer: it does not repeat, and it keeps the process alive. */
  isSleep: boolean
  /** The timer's callback. Set only while the timer is pending. */
  callback?: unknown
}

export type Awaitable = 'action' | 'command' | 'poll' | 'request' | 'animation frame' | 'software GPU' | 'hardware GPU'

export interface Command {
  program: string
  args: string[]
}

export interface ActivityListener {
  onWorker?(worker: Worker): void
  /** A page is about to make a Worker. */
  onPageWorker?(): void
  /**
   * A child process is about to start. The function returned is called once the child has exited, or has failed to
   * start.
   */
  onChild?(child: ChildProcess): (() => void) | undefined
  /** A page has made a Worker or a connection, which may send it messages. */
  onConnect?(target: EventTarget): void
  /** A timer is about to fire. */
  onTimer?(timer: TimerNote): unknown
  /** A test has begun to wait. The function returned is called as the wait ends. */
  onWait?(on: Awaitable): (() => void) | undefined
  /**
   * The thread is about to sleep in `spawnSync`, or in `Atomics.wait` if `child` is undefined. The function returned is
   * called with the result of that call.
   */
  onBlock?(child: Command | undefined): (result: unknown) => void
}

/** Something that a test has started, as plain data. The failure messages put it into words. */
export type Started =
  | { is: 'child process'; program: string; args: string[]; blockedFor?: number }
  | { is: 'Worker' | 'animation frame' | 'import' }
  | { is: 'connection'; to: string }
  | { is: 'request'; method: string; url: string | undefined }
  | { is: 'action'; name: string }
  | { is: 'GPU call'; name: string }
  | { is: 'poll'; callback: () => void }

/** `since` is when the thing was started, or last heard from. */
export type Pending = Started & { callSite?: CallSite; since: number }

/** Reads the current state of something that a test started. Returns undefined once that has finished. */
type ReadState = () => (Started & { since?: number }) | undefined

/** How many started things and frame waits are kept. The oldest are dropped, as a message lists only a few. */
const MOST_KEPT = 1000
/** The length of one frame at 30 frames a second, in ms. */
const LONGEST_FRAME = 34

export class Activity {
  readonly #clock: Clock
  readonly listeners = new Set<ActivityListener>()
  /** Each function lists timers that have not fired yet. */
  readonly pendingTimers = new Set<() => TimerNote[]>()
  /** The latest waits for an animation frame. A wait's `to` is Infinity until its frame has come or was cancelled. */
  readonly #frameWaits: Period[] = []
  readonly #turns = new WeakMap<Owner, { count: number; lastAt: number }>()
  readonly #started = new Set<{ owner: Owner | undefined; time: number; readState: ReadState; callSite?: CallSite }>()

  constructor(clock: Clock) {
    this.#clock = clock
    clock.subscribe({ onGpuWait: (isHardware) => this.beginWait(isHardware ? 'hardware GPU' : 'software GPU') })
  }

  findOwner(timer?: object): Owner | undefined {
    return this.#clock.findOwner(timer)
  }

  here(): CallSite {
    return this.#clock.sites.here()
  }

  /**
   * The site at which someone else's error was made. The stack is read as text, so the error's owner still finds a
   * string there.
   */
  siteOf({ stack }: Error): CallSite {
    return this.#clock.sites.unread({ stack } as Error)
  }

  /** Notes a request for an animation frame. Call the function returned when the frame comes or is cancelled. */
  requestFrame(): (hasCome: boolean) => void {
    const wait = { from: now(), to: Infinity }
    if (this.#frameWaits.push(wait) > MOST_KEPT) this.#frameWaits.shift()
    const forget = this.noteStarted(() => ({ is: 'animation frame' }), this.here())
    const endWait = this.beginWait('animation frame')
    return (hasCome) => {
      wait.to = now()
      forget()
      if (hasCome) endWait()
    }
  }

  /** The ms by which a page's animation frames came later than a screen would need them. */
  lateFramesIn(period: Period): number {
    const late = this.#frameWaits.map(({ from, to }) => [from + LONGEST_FRAME, Math.min(to, now())] as Interval)
    return totalOf(intersection(union(late.filter(([from, to]) => from < to)), [[period.from, period.to]]))
  }

  listen(listener: ActivityListener): Undo {
    this.listeners.add(listener)
    return () => this.listeners.delete(listener)
  }

  /** Tells the listeners that the test is waiting for `on`, until the function returned is called. */
  beginWait(on: Awaitable): () => void {
    const ends = [...this.listeners].map((listener) => listener.onWait?.(on))
    return () => ends.forEach((end) => end?.())
  }

  /** Notes that `owner` has begun another wait, which shows that it is not stuck on an earlier one. */
  noteTurn(owner: Owner | undefined, time: number): void {
    if (owner) this.#turns.set(owner, { count: this.turnsOf(owner).count + 1, lastAt: time })
  }

  turnsOf(owner: Owner): { count: number; lastAt: number } {
    return this.#turns.get(owner) ?? { count: 0, lastAt: -Infinity }
  }

  /**
   * Remembers something that a test has started, so that a failure's message can list it. The function returned forgets
   * it again.
   */
  noteStarted(readState: ReadState, callSite: CallSite | null = this.here()): () => void {
    const entry = { owner: this.findOwner(), time: now(), readState, callSite: callSite ?? undefined }
    this.noteTurn(entry.owner, entry.time)
    this.#started.add(entry)
    if (this.#started.size > MOST_KEPT) this.#started.delete(this.#started.values().next().value!)
    return () => this.#started.delete(entry)
  }

  /**
   * Like `noteStarted`, for something whose state is read from `object`. The object is held weakly, so that it can be
   * collected.
   */
  noteStartedObject<T extends object>(
    object: T,
    readState: (object: T) => ReturnType<ReadState>,
    callSite?: CallSite | null,
  ): void {
    const reference = new WeakRef(object)
    this.noteStarted(() => reference.deref() && readState(reference.deref()!), callSite)
  }

  pendingOf(owner: Owner): Pending[] {
    const own = [...this.#started].filter((entry) => entry.time >= owner.start && mayBelongTo(entry.owner, owner))
    return own.flatMap(({ readState, callSite, time }) => {
      const thing = readState()
      return thing ? [{ since: time, ...thing, callSite }] : []
    })
  }

  pendingTimersOf(owner: Owner): TimerNote[] {
    const all = [...this.pendingTimers].flatMap((list) => list())
    return all.filter((timer) => timer.isSleep && timer.from >= owner.start - 1 && mayBelongTo(timer.owner, owner))
  }
}

const { URL } = globalThis
const canParse = URL?.canParse.bind(URL)

/**
 * The text of a URL argument that is a string or a `URL`. Anything else gives undefined, because converting it would
 * call the test's own `toString` an extra time.
 */
export function textOfUrl(url: unknown): string | undefined {
  return typeof url === 'string' ? url : url instanceof URL ? url.href : undefined
}

/** Undefined for an invalid URL. */
export function parseUrl(url: string | undefined): URL | undefined {
  const base = runtime === 'page' ? document.baseURI : undefined
  return url !== undefined && canParse(url, base) ? new URL(url, base) : undefined
}

/**
 * The scheme and host of a URL, which is all that a message may show. A URL with no host, such as `data:`, gives only
 * its scheme.
 */
export function originOf(url: string | undefined): string {
  const { protocol, host } = parseUrl(url) ?? {}
  return host ? `${protocol}//${host}` : (protocol ?? 'an unknown URL')
}

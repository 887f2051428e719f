// What tests start and wait for besides compiles. Each such call is hooked once, and whoever needs it listens here.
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
  /** It is no interval, and keeps the process alive. */
  isSleep: boolean
  /** Given while it is pending. */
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
  /** The process has not started yet. The function returned is called once it has exited, or has failed to start. */
  onChild?(child: ChildProcess): (() => void) | undefined
  /** A page has made a Worker or a connection, which may send it messages. */
  onConnect?(target: EventTarget): void
  /** A timer is about to fire. */
  onTimer?(timer: TimerNote): unknown
  /** The function returned is called as the wait ends. */
  onWait?(on: Awaitable): (() => void) | undefined
  /** `spawnSync`, or with no child `Atomics.wait`, is about to put the thread to sleep. The function returned gets its result. */
  onBlock?(child: Command | undefined): (result: unknown) => void
}

/** Plain facts, for the messages to put into words. */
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

/** Gives undefined once the thing is over. */
type ReadState = () => (Started & { since?: number }) | undefined

/** A message lists only a few, and the newest matter most. */
const MOST_KEPT = 1000
/** In ms, at 30 frames a second. */
const LONGEST_FRAME = 34

export class Activity {
  readonly #clock: Clock
  readonly listeners = new Set<ActivityListener>()
  /** The timers that have not fired yet. */
  readonly pendingTimers = new Set<() => TimerNote[]>()
  /** The latest ones. A wait ends at Infinity until its frame has come. */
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

  /** Where an error of someone else's was made. Its stack is read as text, which leaves it as its owner expects it. */
  siteOf({ stack }: Error): CallSite {
    return this.#clock.sites.unread({ stack } as Error)
  }

  /** Call the function returned as the frame comes, or is cancelled. */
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

  /** The test is waiting for such a thing until the function returned is called. */
  beginWait(on: Awaitable): () => void {
    const ends = [...this.listeners].map((listener) => listener.onWait?.(on))
    return () => ends.forEach((end) => end?.())
  }

  /** The code has begun another wait, so it is not stuck on an earlier one. */
  noteTurn(owner: Owner | undefined, time: number): void {
    if (owner) this.#turns.set(owner, { count: this.turnsOf(owner).count + 1, lastAt: time })
  }

  turnsOf(owner: Owner): { count: number; lastAt: number } {
    return this.#turns.get(owner) ?? { count: 0, lastAt: -Infinity }
  }

  /** Keeps a thing for the message of a failure. The function returned forgets it again. */
  noteStarted(readState: ReadState, callSite: CallSite | null = this.here()): () => void {
    const entry = { owner: this.findOwner(), time: now(), readState, callSite: callSite ?? undefined }
    this.noteTurn(entry.owner, entry.time)
    this.#started.add(entry)
    if (this.#started.size > MOST_KEPT) this.#started.delete(this.#started.values().next().value!)
    return () => this.#started.delete(entry)
  }

  /** The same for an object, which this must not keep alive. */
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

/** The text of a URL argument that is a string or a URL. Any other would run the test's own `toString` once more. */
export function textOfUrl(url: unknown): string | undefined {
  return typeof url === 'string' ? url : url instanceof URL ? url.href : undefined
}

/** Undefined for an invalid URL. */
export function parseUrl(url: string | undefined): URL | undefined {
  const base = runtime === 'page' ? document.baseURI : undefined
  return url !== undefined && canParse(url, base) ? new URL(url, base) : undefined
}

/** All of a URL that a message may show. One such as `data:` has only its scheme. */
export function originOf(url: string | undefined): string {
  const { protocol, host } = parseUrl(url) ?? {}
  return host ? `${protocol}//${host}` : (protocol ?? 'an unknown URL')
}

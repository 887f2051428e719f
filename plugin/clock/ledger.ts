// The ledger knows which spans are open. Whenever a span changes or the time is read, the ledger writes the time that
// has passed since the last such moment to the timeline.
import type { Period, WaitedSplit } from '../protocol.js'
import { intersection, type Interval, union } from '../timeline/intervals.js'
import { type Account, earnedBy, gpuWaitIn, split, unclaimedIn } from '../timeline/split.js'
import { createTimeline } from '../timeline/timeline.js'
import { addSegment, createTrack, dropAfter } from '../timeline/track.js'
import type { CreateMeter, Meter } from './meters/meter.js'
import type { Owner } from './owner.js'
import { Shares } from './shares.js'
import { Entry, type LiveSpan, type Mode } from './span.js'

/** Why late evidence is wanted. */
export type Need = 'verdict' | 'report'

/** The time from `start` until now. */
export interface Stretch<T = WaitedSplit> {
  readonly start: number
  read(this: void): T
  /** Like `read`, but also asks for late evidence, which can take some ms. */
  settle(this: void, need?: Need): T
}

export interface AccountRules {
  /** Picks the spans that are credited. The answer must not change while a span is open. */
  admits(this: void, span: LiveSpan): boolean
  takesBlocking?: boolean
  /** If this is given, only spans of this owner and of the suites around it are offered to `admits`. */
  owner?: Owner
}

export type OpenAccount = Account & AccountRules & { start: number }

type OpenSpans = Pick<Account, 'open' | 'foreground'>

function count(spans: OpenSpans, { mode }: Entry, sign: 1 | -1): void {
  spans.open += sign
  if (mode !== 'background') spans.foreground += sign
}

/** Stands for the owner of an account that is offered every span. */
const EVERYONE = {}

function ownersOf({ owner }: AccountRules): (object | undefined)[] {
  if (!owner) return [EVERYONE]
  const owners: (Owner | undefined)[] = [owner]
  while (owners.at(-1)) owners.push(owners.at(-1)!.parent)
  return owners
}

export class Ledger {
  readonly now: () => number
  readonly timeline = createTimeline()
  /** The spans that are earning. */
  readonly live = new Set<Entry>()
  /** The spans that are still open, but too old to be credited. */
  readonly stale = new Set<Entry>()
  /** While this is set, time goes to the timeline's `paused`. */
  #pause: object | undefined
  /** Late evidence of an earlier time is refused, as its sources have already been asked about that. */
  protected lateSince = Infinity

  readonly #createMeter: CreateMeter
  #meter: Meter | undefined
  readonly #shares = new Shares()
  readonly #all = { open: 0, foreground: 0, blocking: 0 }
  readonly #openKinds = new Map<string, OpenSpans>()
  /** The open accounts, listed under each owner whose spans they may admit. */
  readonly #accounts = new Map<object | undefined, Set<OpenAccount>>()
  #gpuWaits = 0
  #hasUsedGpu = false
  #bookedUntil = 0
  #nextExpiry = Infinity

  constructor(now: () => number, createMeter: CreateMeter) {
    this.now = now
    this.#createMeter = createMeter
  }

  get meter(): Meter {
    return (this.#meter ??= this.#createMeter(() => void this.advance()))
  }

  get isPaused(): boolean {
    return this.#pause !== undefined
  }

  /** Books the time up to now, and returns now. Call it before reading the timeline. */
  advance(): number {
    return this.#advanceTo(this.now())
  }

  /**
   * Changes how an entry earns, and returns the time of the change. The entry may earn for `lifetime` ms from when it
   * first does. The change is dated `ago` ms back, but never to before the last reading.
   */
  setMode(entry: Entry, mode: Mode, lifetime = Infinity, ago = 0): number {
    const time = this.#advanceTo(Math.max(this.now() - ago, this.#bookedUntil))
    this.#remove(entry)
    entry.mode = mode
    if (mode === 'queued') return time
    entry.expiresAt ??= (entry.start = time) + lifetime
    this.#nextExpiry = Math.min(this.#nextExpiry, entry.expiresAt)
    this.live.add(entry)
    this.#update(entry, 1)
    return time
  }

  /**
   * Books the whole of a span as blocking. Call it as a span ends that turns out to have held the thread throughout.
   */
  markAsHavingBlocked({ start, expiresAt = start }: Entry): void {
    const end = Math.min(this.advance(), expiresAt)
    if (this.#all.blocking || this.isPaused) return
    dropAfter(this.timeline.blocking, start)
    dropAfter(this.timeline.free, start)
    addSegment(this.timeline.blocking, start, end)
  }

  /** Leaves the time from now on out of every stretch, until the function returned is called. */
  pause(): () => void {
    this.advance()
    const pause = (this.#pause = {})
    return () => {
      this.advance()
      if (this.#pause === pause) this.#pause = undefined
    }
  }

  protected bookGpuWait(): () => void {
    const change = (by: number): void => {
      this.noteGpuUse()
      this.advance()
      this.#gpuWaits += by
    }
    change(1)
    return () => change(-1)
  }

  /**
   * Notes that a GPU is in use. Every draw calls this, so it only sets a flag, and the next `advance` adds the time.
   */
  noteGpuUse(): void {
    this.#hasUsedGpu = true
  }

  shareOf(entry: Entry): number {
    return this.#shares.of(entry)
  }

  openAccount({ admits, takesBlocking = false, owner }: AccountRules): OpenAccount {
    const start = this.advance()
    const account = { admits, takesBlocking, owner, start, earned: 0, since: start, open: 0, foreground: 0 }
    for (const key of ownersOf(account)) this.#accounts.set(key, (this.#accounts.get(key) ?? new Set()).add(account))
    for (const entry of this.live) if (admits(entry.span)) count(account, entry, 1)
    return account
  }

  closeAccount(account: OpenAccount): void {
    for (const key of ownersOf(account)) {
      const accounts = this.#accounts.get(key)
      if (accounts?.delete(account) && !accounts.size) this.#accounts.delete(key)
    }
  }

  /** Starts a stretch whose compile time is that of a new `account`, or else that of every span. */
  stretch(account?: OpenAccount, { withGpuWait = false } = {}): Stretch {
    const start = account?.start ?? this.advance()
    const splitUntil = (end: number, accountThen: Account | undefined = account): WaitedSplit => {
      const period = { from: start, to: end }
      const result = split(this.timeline, period, accountThen)
      const gpuWait = withGpuWait ? gpuWaitIn(this.timeline, period, result.run) : undefined
      return gpuWait === undefined ? result : { ...result, gpuWait }
    }
    const settle = (need?: Need): WaitedSplit => {
      // The end is fixed first, so that the time that fetching late evidence takes is not added to this reading.
      const end = this.advance()
      const accountThen = account && { ...account }
      this.fetchLateEvidence(need)
      return splitUntil(end, accountThen && { ...accountThen, late: account.late })
    }
    return { start, read: () => splitUntil(this.advance()), settle }
  }

  /** Does nothing here. `Clock`, which has the late sources, overrides it. */
  fetchLateEvidence(_need?: Need): void {}

  /** The part of `intervals` that late evidence can still be credited with. */
  unclaimed(intervals: readonly Interval[]): Interval[] {
    const open: Period = { from: this.lateSince, to: this.advance() }
    if (open.to <= open.from) return []
    const candidates = intersection(union(intervals), [[open.from, open.to]])
    return candidates.flatMap(([from, to]) => unclaimedIn(this.timeline, { from, to }))
  }

  /** Credits a span of which the clock has learnt only now. Its `intervals` must be unclaimed. */
  protected bookLate(span: LiveSpan, intervals: Interval[], heldThread: boolean): void {
    const { late, lateBlocking, byKind } = this.timeline
    const tracks = [late, (byKind[span.kind] ??= createTrack()), ...(heldThread ? [lateBlocking] : [])]
    this.#forAccountsOf(span, (account) => {
      if (!heldThread || !account.takesBlocking) tracks.push((account.late ??= createTrack()))
    })
    for (const track of tracks) for (const [from, to] of intervals) addSegment(track, from, to)
  }

  #forAccountsOf(span: LiveSpan, visit: (account: OpenAccount) => void): void {
    for (const key of [EVERYONE, span.owner]) {
      for (const account of this.#accounts.get(key) ?? []) if (account.admits(span)) visit(account)
    }
  }

  #advanceTo(time: number): number {
    if (time > this.#nextExpiry) this.#expire(time)
    this.#book(time)
    if (this.#hasUsedGpu) this.timeline.gpuUsedAt = time
    this.#hasUsedGpu = false
    return time
  }

  #book(to: number): void {
    const { timeline } = this
    const from = this.#bookedUntil
    this.#bookedUntil = to
    if (this.#pause) return addSegment(timeline.paused, from, to)

    const { open, foreground, blocking } = this.#all
    const wall = to - from
    const free = open > foreground ? this.meter.free(from, to) : 0
    if (this.#gpuWaits && !foreground) addSegment(timeline.gpuWait, from, to, wall - free)
    if (!open) return
    addSegment(timeline.compile, from, to, foreground ? wall : free)
    if (blocking) addSegment(timeline.blocking, from, to)
    else if (free) addSegment(timeline.free, from, to, free)
    for (const [kind, spans] of this.#openKinds) {
      if (spans.open) addSegment((timeline.byKind[kind] ??= createTrack()), from, to, spans.foreground ? wall : free)
      else this.#openKinds.delete(kind)
    }
    this.#shares.book(free, wall - free)
  }

  #expire(time: number): void {
    const expired: Entry[] = []
    this.#nextExpiry = Infinity
    for (const entry of this.live) {
      if (entry.expiresAt! < time) expired.push(entry)
      else this.#nextExpiry = Math.min(this.#nextExpiry, entry.expiresAt!)
    }
    for (const entry of expired.toSorted((a, b) => a.expiresAt! - b.expiresAt!)) {
      this.#book(Math.max(entry.expiresAt!, this.#bookedUntil))
      this.#remove(entry)
      this.stale.add(entry)
    }
  }

  #remove(entry: Entry): void {
    if (this.live.delete(entry)) this.#update(entry, -1)
    else this.stale.delete(entry)
  }

  #update(entry: Entry, sign: 1 | -1): void {
    const { kind } = entry.span
    if (!this.#openKinds.has(kind)) this.#openKinds.set(kind, { open: 0, foreground: 0 })
    count(this.#openKinds.get(kind)!, entry, sign)
    count(this.#all, entry, sign)
    if (entry.mode === 'blocking') this.#all.blocking += sign
    this.#forAccountsOf(entry.span, (account) => {
      account.earned = earnedBy(this.timeline, account, this.#bookedUntil)
      account.since = this.#bookedUntil
      count(account, entry, sign)
    })
    this.#shares.update(entry, sign)

    if (entry.mode !== 'background') return
    const inBackground = this.#all.open - this.#all.foreground
    if (!inBackground) this.meter.stop()
    else if (sign > 0 && inBackground === 1) this.meter.start()
  }
}

// Says where the run time of a failure went: the largest cause first, and nothing that does not matter. A `Diagnosis`
// decides from the CPU counts whether the test was busy, idle or waiting for the GPU. After a timeout it takes a closer
// "look": a busy test is sampled (`profile.ts`), and a waiting one is found in a heap snapshot (`awaits.ts`,
// `snapshot.ts` and `heap-graph.ts`). `pending.ts` names what is still under way, and `messages.ts` puts the lines
// together.
import type { Owner } from '../clock/owner.js'
import type { WorkerContext } from '../context.js'
import {
  type Awaits,
  type Cause,
  gpuWaitLessCpuWait,
  type HotFunction,
  lessCpuWait,
  type Period,
  type WaitedSplit,
} from '../protocol.js'
import type { Pending, TimerNote } from '../sources/activity/activity.js'
import { seenSince, type Sighting } from '../sources/sightings.js'
import { formatHotFunction, formatMs, plural } from '../util/format.js'
import { now, timers } from '../util/realm.js'
import type { Task } from '../vitest/types.js'
import { describeAwaits, findAwaits } from './awaits.js'
import { describePending } from './pending.js'
import { startProfiler } from './profile.js'

export interface Failure {
  context: WorkerContext
  owner: Owner
  period: Period
  split: WaitedSplit
  limit: 'timeout' | 'budget'
  /** The code was stopped, and did not finish by itself. */
  wasStopped: boolean
}

export interface Look {
  /** How late the timeout fired. */
  lateBy: number
  /** Vitest's callback for the timeout. Undefined if the test is meant to fail. */
  goal: (() => void) | undefined
  isTest: boolean
  /** Other tests are running, which a look would hold up. */
  isBesideOthers: boolean
  /** Whether the code has finished since its timeout, so that there is nothing left to see. */
  isOver: () => boolean
  /** Called before a snapshot, which blocks the thread. */
  onSnapshot: () => void
}

/**
 * In ms. A run may spend 15 s on looks in all, and a snapshot takes 3 s at most. So a look of each sort starts only
 * while the run has spent less than this.
 */
const LOOK_TIME = { snapshot: 11_500, sample: 14_700 }
/** In ms. */
const PROFILE_FOR = 100
/** In ms. Code whose timeout fired this late yields so rarely that sampling it would hold the run up for too long. */
const LONGEST_TURN = 250
const MOST_PENDING = 8
/** A test may well wait for a few things in a row. This many waits suggest a loop. */
const TURNS_OF_A_LOOP = 5
const NO_ASYNC_FUNCTION =
  'no async function of yours leads to it. That is so for callbacks, and where a framework such as zone.js or Storybook replaces promises'
/** A smaller share of the time explains nothing. */
const WORTH_A_MENTION = 0.2

/** `ownWork` is the CPU time of the test's thread, if that is known. */
export function largestPartOf(split: WaitedSplit, ownWork: number | undefined): { is: Cause; ms: number } | undefined {
  const judged = lessCpuWait(split)
  const gpu = gpuWaitLessCpuWait(split)
  if (ownWork === undefined) return gpu > judged / 2 ? { is: 'waiting for the GPU', ms: gpu } : undefined
  const busy = Math.min(ownWork, judged - gpu)
  const parts: { is: Cause; ms: number }[] = [
    { is: 'busy', ms: busy },
    { is: 'waiting for the GPU', ms: gpu },
    { is: 'idle', ms: judged - gpu - busy },
  ]
  return parts.toSorted((a, b) => b.ms - a.ms)[0]
}

export class Diagnosis {
  readonly #failure: Failure
  readonly #judged: number
  readonly #work: { own: number; others: number } | undefined
  /** Undefined where the thread's CPU time is not known. */
  readonly #cause: { is: Cause; ms: number } | undefined
  readonly #pending: Pending[]
  readonly #sleeps: TimerNote[]
  /** How many times the code had waited and gone on, if it was still looping as it was stopped. Otherwise 0. */
  readonly #loopTurns: number
  /** What such a loop was waiting for in its last turn. */
  readonly #latestWait: Pending | undefined
  readonly #fakeTimers: number
  #running: HotFunction[] = []
  #awaits: Awaits | undefined
  #neverSettles: string | undefined
  /** Why there is no snapshot or profile. */
  #skipped: string | undefined

  constructor(failure: Failure) {
    const { period, split, owner, wasStopped } = failure
    const { cpu, activity } = failure.context
    this.#failure = failure
    this.#judged = lessCpuWait(split)
    this.#work = cpu?.workIn(period)
    // A page holds its frames back while the GPU is behind.
    const gpuWait = split.gpuWait === undefined ? undefined : split.gpuWait + activity.lateFramesIn(period)
    this.#cause = largestPartOf({ ...split, gpuWait: gpuWait && Math.min(split.run, gpuWait) }, this.#work?.own)
    const isLong = (ms: number): boolean => ms > WORTH_A_MENTION * split.run
    const sleeps = cpu?.sleepsIn(period, owner) ?? []
    const turns = activity.turnsOf(owner)
    const count = Math.max(turns.count - 1, sleeps.length)
    const lastTurn = Math.max(turns.lastAt, sleeps.at(-1)?.to ?? -Infinity)
    this.#loopTurns = wasStopped && count >= TURNS_OF_A_LOOP && !isLong(period.to - lastTurn) ? count : 0
    // In a loop something is always under way, so a thing is listed as pending only if it has been silent for long.
    const isSilent = (since: number): boolean => !this.#loopTurns || isLong(period.to - since)
    const started = activity
      .pendingOf(owner)
      .filter((each) => each.is !== 'child process' || isLong(each.blockedFor ?? Infinity))
    const isPending = (each: Pending): boolean => 'blockedFor' in each || isSilent(each.since)
    this.#pending = started.filter(isPending)
    this.#latestWait = started.findLast((each) => !isPending(each))
    this.#sleeps = wasStopped ? activity.pendingTimersOf(owner).filter(({ from }) => isSilent(from)) : sleeps
    const fakeClock = Reflect.get(Object(globalThis.setTimeout) as object, 'clock') as
      { countTimers?(): number } | undefined
    this.#fakeTimers = (wasStopped && fakeClock?.countTimers?.()) || 0
  }

  /** Looks at what is still going on. Undefined if there is nothing to look at. */
  lookCloser(look: Look): Promise<unknown> | undefined {
    if (look.isBesideOthers) {
      this.#skipped = 'other tests were running, and a closer look would hold them up. Run this test alone to see it'
      return undefined
    }
    if (!this.wasBusy) return look.goal && this.#withLookTime('snapshot', () => this.#findAwaits(look))
    if (look.lateBy >= LONGEST_TURN) return undefined
    // If the profile finds nothing running, the test may have got stuck after its work, so a snapshot follows.
    return this.#withLookTime('sample', () => this.#sample()).then(
      () => this.#running.length || !look.goal || this.#withLookTime('snapshot', () => this.#findAwaits(look)),
    )
  }

  async #withLookTime(sort: keyof typeof LOOK_TIME, look: () => Promise<void>): Promise<unknown> {
    const { inspector } = this.#failure.context
    if (inspector.addLookTime(0) >= LOOK_TIME[sort]) {
      this.#skipped = 'this run has spent its time for looking at timeouts'
      return undefined
    }
    const start = now()
    return look().finally(() => inspector.addLookTime(now() - start))
  }

  get lines(): string[] {
    return [...this.causeLines, ...this.#describeMachine()]
  }

  get wasBusy(): boolean {
    return this.#cause?.is === 'busy'
  }

  /** Advice on what was seen during the failure. A cold start is mentioned only if it could explain the time. */
  get hints(): string[] {
    const {
      context: { settings },
      period,
    } = this.#failure
    const cause = this.#cause?.is
    const helpersWorked = cause === 'idle' && (this.#work?.others ?? 0) > this.#judged / 2
    const onGpu = cause === 'waiting for the GPU' || cause === undefined
    const warmUp = (name: string): string => `To take that off the clock: beforeAll(() => precompile(${name})).`
    // This test has started the helper itself, so a warm-up in a hook would only start another.
    const startIt =
      'To take that off the clock, wrap the call that starts it and waits until it is ready: await precompile(start).'
    const advice: Record<Sighting, string | false> = {
      'child process': helpersWorked && `A child process was at work, and its start-up counts as run time. ${startIt}`,
      'worker': helpersWorked && `A Worker was at work, and its start-up counts as run time. ${startIt}`,
      'wasm':
        cause === 'busy' &&
        `A Wasm module was loaded, and the work of starting it up counts as run time. ${warmUp('firstCall')}`,
      'no primer':
        onGpu &&
        `A program had its first draw, which no primer could precede, so a part of its compile counts as run time. ${warmUp('drawOnce')}`,
      'samples textures':
        onGpu &&
        `A new shader samples textures. A software driver compiles that code inside the draw, which counts as run time. ${warmUp('drawOnce')}`,
      'first use':
        onGpu &&
        'A new pipeline or program had its first use. Drivers compile lazily then, which counts as run time: set `eager: true`, or warm it up in precompile().',
      'dawn under fake timers':
        'Dawn was used under fake timers, which hold back its promises: leave setImmediate out of vi.useFakeTimers({ toFake }).',
      'lavapipe busy':
        'On lavapipe a compile waits for running kernels, so one that met a busy queue counted as run time: await the queue first.',
      'dawn':
        /threads/i.test(settings.pool) &&
        `Dawn ran in the ${settings.pool} pool, where a compile left pending can abort the process: set pool: 'forks'.`,
    }
    return Object.entries(advice).flatMap(([sign, text]) =>
      text && seenSince(sign as Sighting, period.from) ? [`- ${text}`] : [],
    )
  }

  async #sample(): Promise<void> {
    const stop = await startProfiler(this.#failure.context)
    await new Promise<void>((resolve) => timers.setTimeout(resolve, PROFILE_FOR))
    const profile = await stop()
    this.#running = profile()
  }

  async #findAwaits({ goal, isTest, isOver, onSnapshot }: Look): Promise<void> {
    this.#skipped = 'it finished just after its timeout'
    if (isOver()) return
    onSnapshot()
    const callbacks = this.#sleeps.map(({ callback }) => callback)
    const found = await findAwaits(this.#failure.context.inspector, { goal, callbacks, isWanted: () => !isOver() })
    if (isOver()) return
    if (typeof found !== 'object') {
      this.#skipped = found
        ? 'the heap is too large for a quick snapshot'
        : 'that takes a heap snapshot, which only Node and Chromium offer'
      return
    }
    this.#awaits = found
    // Vitest awaits a test's promise in an async function of its own. If the snapshot lacks even that one, it has been
    // collected along with the promise, so nothing held the promise.
    const isUnheld = !found.frames.length && (isTest || !found.isResolveHeld)
    const { context, owner } = this.#failure
    const advice = isUnheld && context.hangNotes?.add(owner.task as Task)
    if (isUnheld) {
      this.#neverSettles = `- It awaits a promise that nothing holds, so that will never settle. ${advice || 'The browser has collected the function that awaits it, so there is no line.'}`
    }
    const isExplained = isUnheld || this.#describeAwaits().length > 0 || this.#describePending().length > 0
    this.#skipped = isExplained ? undefined : NO_ASYNC_FUNCTION
  }

  #describeAwaits(): string[] {
    const { clock, settings } = this.#failure.context
    return this.#awaits ? describeAwaits(this.#awaits, (site) => clock.sites.sourceOf(site), settings.root) : []
  }

  #describeLoop(): string[] {
    if (!this.#loopTurns) return []
    const latest = this.#latestWait
      ? ` Its latest wait: ${describePending(this.#latestWait, this.#failure.context.settings.root)}`
      : ''
    return [`- It kept running: it had waited ${this.#loopTurns} times before, and each wait ended.${latest}`]
  }

  /** A timer that is due much later, such as a cache's, matters only if the test awaits it. */
  #describeTimer(): string[] {
    const { period, owner, wasStopped } = this.#failure
    const matters = ({ from, to }: TimerNote, place: number): boolean =>
      wasStopped
        ? this.#awaits?.wakers.includes(place) || (!owner.shared && to < period.to + this.#judged)
        : to - from > WORTH_A_MENTION * this.#judged
    const longest = this.#sleeps.filter(matters).reduce((most, { from, to }) => Math.max(most, to - from), 0)
    return longest ? [`timer of ${formatMs(longest)}`] : []
  }

  #describePending(): string[] {
    const { context, wasStopped } = this.#failure
    const advance = 'call vi.advanceTimersByTimeAsync() or vi.useRealTimers()'
    const all = [
      ...new Set(this.#pending.map((each) => describePending(each, context.settings.root))),
      ...(this.#awaits?.hasThreadPoolWork ? ["work in Node's thread pool"] : []),
      ...(this.#fakeTimers ? [`${plural(this.#fakeTimers, 'fake timer')} that nothing advances: ${advance}`] : []),
      ...this.#describeTimer(),
    ]
    const heading = wasStopped ? '- Still pending:' : '- It may have waited for:'
    if (all.length <= 1) return all.map((item) => `${heading} ${item}`)
    const more = all.length > MOST_PENDING ? [`and ${all.length - MOST_PENDING} more`] : []
    return [heading, ...[...all.slice(0, MOST_PENDING), ...more].map((item) => `  - ${item}`)]
  }

  get causeLines(): string[] {
    const cause = this.#cause
    const lead = cause && `- It was mostly ${cause.is}: ${formatMs(cause.ms)} of ${formatMs(this.#judged)}.`
    if (this.#running.length) {
      return [
        `${lead} When it was stopped, it was running:`,
        ...this.#running.map((each) => `  - ${formatHotFunction(each)}`),
      ]
    }
    const skipped = this.#skipped
      ? [`- Where it was ${this.wasBusy ? 'running' : 'waiting'} is not shown, as ${this.#skipped}.`]
      : []
    if (this.wasBusy && !this.#awaits) return [lead!, ...skipped]
    const awaits = this.#describeAwaits()
    const headings: Record<Cause, string> = {
      'idle': '- It was mostly idle, waiting at:',
      'waiting for the GPU': '- It was mostly waiting for the GPU, at:',
      'busy': `${lead} When it was stopped, it was waiting at:`,
    }
    const heading = cause ? headings[cause.is] : '- It was waiting at:'
    return [
      ...(awaits.length ? [heading, ...awaits.map((line) => `    ${line}`)] : lead ? [lead] : []),
      ...(this.#neverSettles ? [this.#neverSettles] : this.#describeLoop()),
      ...skipped,
      ...this.#describePending(),
    ]
  }

  #describeMachine(): string[] {
    const {
      context: { settings },
      period,
      limit,
      split,
    } = this.#failure
    const { cpu } = this.#failure.context
    const { run, cpuWait } = split
    const wasWaiting = this.#cause?.is === 'idle'
    if (cpuWait && (!settings.excuseCpuWait || (!wasWaiting && cpuWait > WORTH_A_MENTION * run))) {
      const effect = settings.excuseCpuWait ? `The ${limit} leaves that out.` : 'That counts, as excuseCpuWait is off.'
      return [`- Of ${formatMs(run)} of run time, ${formatMs(cpuWait)} was spent waiting for a CPU. ${effect}`]
    }
    if (!cpu?.hadNoIdleCore(period)) return []
    const hasHelpers =
      seenSince('child process', period.from) ||
      seenSince('worker', period.from) ||
      this.#pending.some(({ is }) => is === 'action')
    const isMeasured =
      (cpu.seesTeam && !cpu.missedWorkIn(period)) ||
      (wasWaiting ? !hasHelpers : cpu.seesWaits && this.#cause?.is === 'busy')
    return isMeasured
      ? ['- No core was idle meanwhile, but that does not explain the time.']
      : [
          '- The machine was busy: it had no idle core. This system does not say how long the test waited, so that counts as run time.',
        ]
  }
}

// Says where the run time of a failure went: the largest cause first, and nothing that does not matter.
import type { Owner } from '../clock/owner.js'
import type { WorkerContext } from '../context.js'
import {
  type Cause,
  gpuWaitLessCpuWait,
  type HotFunction,
  lessCpuWait,
  type Period,
  type WaitedSplit,
} from '../protocol.js'
import type { Pending } from '../sources/activity/activity.js'
import { seenSince, type Sign } from '../sources/sightings.js'
import { formatHotFunction, formatMs, plural } from '../util/format.js'
import { timers } from '../util/realm.js'
import { describePending, findLastError } from './pending.js'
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

/** In ms. */
const PROFILE_FOR = 100
/** Code that yields more rarely than this would hold the run up for too long to be sampled. */
const LONGEST_TURN = 250
const MOST_PENDING = 8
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
  readonly #timers: string[]
  #running: HotFunction[] = []

  constructor(failure: Failure) {
    const { period, split, owner } = failure
    const { cpu, activity } = failure.context
    this.#failure = failure
    this.#judged = lessCpuWait(split)
    this.#work = cpu?.workIn(period)
    this.#cause = largestPartOf(split, this.#work?.own)
    this.#pending = activity
      .pendingOf(owner)
      .filter((each) => each.is !== 'child process' || (each.blockedFor ?? Infinity) > WORTH_A_MENTION * split.run)
    this.#timers = this.#describeTimers()
  }

  /** Looks at what is still going on. Undefined if there is nothing to look at. `lateBy` is how late the timeout fired. */
  lookCloser(lateBy: number): Promise<unknown> | undefined {
    if (this.#cause?.is === 'busy') return lateBy < LONGEST_TURN ? this.#sample() : undefined
    const polls = this.#pending.filter((each) => each.is === 'poll')
    return polls.length ? this.#findLastErrors(polls.slice(0, MOST_PENDING)) : undefined
  }

  get lines(): string[] {
    return [...this.causeLines, ...this.#describeMachine()]
  }

  get wasBusy(): boolean {
    return this.#cause?.is === 'busy'
  }

  /** A cold start is mentioned only if it could explain the time. */
  get hints(): string[] {
    const {
      context: { settings },
      period,
    } = this.#failure
    const cause = this.#cause?.is
    const helpersWorked = cause === 'idle' && (this.#work?.others ?? 0) > this.#judged / 2
    const onGpu = cause === 'waiting for the GPU' || cause === undefined
    const warmUp = (name: string): string => `To take that off the clock: beforeAll(() => precompile(${name})).`
    const advice: Record<Sign, string | false> = {
      'child process':
        helpersWorked && `A child process was at work, and its start-up counts as run time. ${warmUp('firstCall')}`,
      'worker': helpersWorked && `A Worker was at work, and its start-up counts as run time. ${warmUp('firstCall')}`,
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
      text && seenSince(sign as Sign, period.from) ? [`- ${text}`] : [],
    )
  }

  async #sample(): Promise<void> {
    const stop = await startProfiler(this.#failure.context)
    await new Promise<void>((resolve) => timers.setTimeout(resolve, PROFILE_FOR))
    const profile = await stop()
    this.#running = profile()
  }

  async #findLastErrors(polls: Extract<Pending, { is: 'poll' }>[]): Promise<void> {
    for (const poll of polls) poll.lastError ??= await findLastError(this.#failure.context.inspector, poll.callback)
  }

  #describeTimers(): string[] {
    const { context, period, owner, wasStopped } = this.#failure
    const fake = (
      Reflect.get(Object(globalThis.setTimeout) as object, 'clock') as { countTimers?(): number } | undefined
    )?.countTimers?.()
    const sleeps = wasStopped ? context.activity.pendingTimersOf(owner) : (context.cpu?.sleepsIn(period, owner) ?? [])
    const longest = sleeps.reduce((most, { from, to }) => Math.max(most, to - from), 0)
    return [
      ...(fake && wasStopped
        ? [
            `${plural(fake, 'fake timer')} that nothing advances: call vi.advanceTimersByTimeAsync() or vi.useRealTimers()`,
          ]
        : []),
      ...(longest && (wasStopped || longest > WORTH_A_MENTION * this.#judged) ? [`timer of ${formatMs(longest)}`] : []),
    ]
  }

  get causeLines(): string[] {
    const {
      context: { settings },
      wasStopped,
    } = this.#failure
    const cause = this.#cause
    const lead = cause ? `- It was mostly ${cause.is}: ${formatMs(cause.ms)} of ${formatMs(this.#judged)}.` : '-'
    const list = (heading: string, items: string[]): string[] => [
      `${lead} ${heading}:`,
      ...items.map((item) => `  - ${item}`),
    ]
    if (this.#running.length) return list('When it was stopped, it was running', this.#running.map(formatHotFunction))
    if (cause && cause.is !== 'idle') return [lead]

    const all = [...new Set(this.#pending.map((each) => describePending(each, settings.root))), ...this.#timers]
    const items =
      all.length > MOST_PENDING ? [...all.slice(0, MOST_PENDING), `and ${all.length - MOST_PENDING} more`] : all
    if (items.length) return list(wasStopped ? 'Still pending' : 'It may have waited for', items)
    if (!cause) return []
    return [
      wasStopped
        ? `${lead} Nothing that it started is pending, so it probably awaits a promise that will never settle.`
        : lead,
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

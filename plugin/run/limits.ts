// Starts the deadlines of tests, hooks, polls and browser actions.
import { Deadline, type DeadlineResult, judgeNow, type Limits } from '../clock/deadline.js'
import type { RunningLimit, WorkerContext } from '../context.js'
import type { Diagnosis, Look } from '../explain/cause.js'
import { lessCpuWait, type LimitFacts } from '../protocol.js'
import type { Started } from '../sources/activity/activity.js'
import { totalOfTrack } from '../timeline/track.js'
import { roundMs } from '../util/format.js'
import type { Undo } from '../util/patch.js'
import { now } from '../util/realm.js'
import type { Limit } from '../vitest/timeouts.js'
import type { Attempt, Expiry } from './attempt.js'
import { diagnose } from './failures.js'
import { LONGEST_LOOK } from './look.js'
import { compileTimeoutOf, limitOf } from './meta.js'
import type { Owners } from './owners.js'

/** In ms. A quicker hook fits any timeout that the report advises, so it is noted on the file and not on its task. */
const QUICK_HOOK = 33

function limitsOf(owner: Attempt | undefined, timeout: number): Limits {
  const compileTimeout = owner ? compileTimeoutOf(owner.task, owner.settings, timeout) : Infinity
  return { timeout, compileTimeout, excuseCpuWait: owner?.settings.excuseCpuWait ?? false }
}

export function startDeadline(
  { clock }: WorkerContext,
  owner: Attempt | undefined,
  timeout: number,
  onExpire: () => void,
): Deadline {
  const stretch = owner?.startStretch() ?? clock.stretch()
  return new Deadline({ ...limitsOf(owner, timeout), stretch, onExpire }, clock)
}

function factsOf({ task, settings, budgets }: Attempt, { timeout, compileTimeout }: Deadline): LimitFacts {
  // JSON has no Infinity.
  const orZero = (ms: number): number => (ms < Infinity ? ms : 0)
  return {
    taskId: task.id,
    subject: budgets.readBody ? 'Test' : 'Hook',
    timeout,
    blockedTimeout: settings.isDebugging ? 0 : orZero(limitOf(task, 'blockedTimeout', settings.blockedTimeout)),
    compileTimeout: orZero(compileTimeout),
  }
}

/** The deadline of a test or hook. It leaves its verdict with the attempt that was running when it started. */
class TaskLimit implements Limit {
  readonly #owners: Owners
  readonly #owner: Attempt | undefined
  readonly #deadline: Deadline
  readonly #onExpire: () => void
  /** Whether this is a hook's limit. False where concurrent tests in a page leave that in doubt. */
  readonly #isHook: boolean
  #unlist: Undo | undefined
  #state: 'running' | 'held back' | 'over' = 'running'
  #expiry: Expiry | undefined

  constructor(owners: Owners, timeout: number, onExpire: () => void) {
    this.#owners = owners
    this.#owner = owners.find()
    this.#onExpire = onExpire
    this.#isHook = !this.#owner?.budgets.readBody && !(this.#owner?.shared && this.#owner.parent!.running.size)
    owners.looks.onLimitStart()
    this.#deadline = startDeadline(owners.file.context, this.#owner, timeout, () => this.#expire())
    this.#list((isExact) => this.#deadline.peek(isExact))
  }

  /** Tells the watchdog of this limit, with the ms that `left` gives, in the place of what it was told before. */
  #list(left: RunningLimit['left']): void {
    const unlistEarlier = this.#unlist
    const { clock, progress } = this.#owners.file.context
    const startedAt = clock.now() - totalOfTrack(clock.timeline.compile)
    this.#unlist = this.#owner && progress.addLimit({ facts: factsOf(this.#owner, this.#deadline), startedAt, left })
    unlistEarlier?.()
  }

  /** Gives the thread `ms` of wall time with the watchdog, as the test's clock stands still during a look. */
  #listFor(ms: number): void {
    const end = now() + ms
    this.#list(() => end - now())
  }

  read(): DeadlineResult {
    return this.#deadline.read()
  }

  unref(): void {
    this.#deadline.unref()
  }

  stop(): DeadlineResult {
    const result = this.#deadline.stop()
    if (this.#state === 'running') {
      this.#state = 'over'
      this.#unlist?.()
      this.#judge(result, false)
    } else if (this.#state === 'held back') {
      // The code has ended during the look at it, which must not change the verdict.
      if (this.#expiry) this.#expiry.mayBeReplaced = true
      this.#letErrorThrough()
    }
    return result
  }

  /**
   * Takes the verdict, and holds Vitest's error back for a look. The code runs on until Vitest aborts it, so this is
   * the time to see what it does.
   */
  #expire(): void {
    const result = this.#deadline.stop()
    const diagnosis = this.#judge(result, true)
    this.#state = 'held back'
    this.#listFor(0)
    const looking = result.overrun === 'run' && this.#owners.looks.take(() => diagnosis?.lookCloser(this.#look(result)))
    if (looking) void looking.then(() => this.#letErrorThrough())
    else this.#letErrorThrough()
  }

  #noteHook(owner: Attempt, ms: number): void {
    const { saved } = (ms < QUICK_HOOK || owner.shared ? this.#owners.file : owner).getLog()
    if (ms >= (saved.slowestHook?.ms ?? 0)) saved.slowestHook = { ms, timeout: this.#deadline.timeout }
  }

  #look({ left }: DeadlineResult): Look {
    const { task } = this.#owner!
    const isExpected = task.type === 'test' && task.fails === true
    return {
      lateBy: -left,
      goal: isExpected ? undefined : this.#onExpire,
      isTest: !this.#isHook,
      isBesideOthers: !this.#owners.hasOneRunning,
      isOver: () => this.#state === 'over',
      onSnapshot: () => this.#listFor(LONGEST_LOOK),
    }
  }

  #letErrorThrough(): void {
    if (this.#state !== 'held back') return
    this.#state = 'over'
    this.#unlist?.()
    // The listeners of the abort signal may block too, and so may the code, which nothing can stop.
    if (this.#owner) this.#owner.context.progress.expectLeftover(factsOf(this.#owner, this.#deadline))
    this.#onExpire()
  }

  #judge(result: DeadlineResult, wasStopped: boolean): Diagnosis | undefined {
    const owner = this.#owner
    const { timeout, compileTimeout } = this.#deadline
    if (!owner) return undefined
    if (result.overrun) {
      this.#owners.expectLeftovers()
      const found = diagnose(owner, result, wasStopped)
      const lines = found?.lines ?? (() => [])
      this.#expiry = {
        subject: this.#isHook ? 'Hook' : 'Test',
        timeout,
        compileTimeout: result.overrun === 'compile' ? compileTimeout : undefined,
        lines,
        wasBusy: found?.diagnosis.wasBusy,
      }
      owner.noteExpiry(this.#expiry)
      return found?.diagnosis
    }
    if (this.#isHook) this.#noteHook(owner, roundMs(lessCpuWait(result)))
    if (!owner.shared && result.wall >= timeout) {
      owner.getLog().saved.savedFromTimeout = timeout
      owner.noteHeld(result, timeout)
    }
    return undefined
  }
}

function startPoll(context: WorkerContext, owner: Attempt | undefined, timeout: number, callback: () => void): Limit {
  const poll: Started = { is: 'poll', callback }
  const forget = context.activity.noteStarted(() => poll)
  const endWait = context.activity.beginWait('poll')
  function stop(): DeadlineResult {
    endWait()
    forget()
    return deadline.stop()
  }
  function onExpire(): void {
    const result = stop()
    owner?.noteExpiredWait(result)
    callback()
  }
  const deadline = startDeadline(context, owner, timeout, onExpire)
  return { read: () => deadline.read(), unref: () => deadline.unref(), stop }
}

export function startLimit(owners: Owners, role: 'task' | 'poll', timeout: number, onExpire: () => void): Limit {
  return role === 'poll'
    ? startPoll(owners.file.context, owners.find(), timeout, onExpire)
    : new TaskLimit(owners, timeout, onExpire)
}

/** For a wait whose timer is elsewhere. The function returned says in how many ms to ask again, or 0 if time is up. */
export function startCountdown(owner: Attempt | undefined): (timeout: number) => number {
  const stretch = owner?.startStretch()
  return (timeout) => {
    if (!owner || owner.ended) return 0
    const result = judgeNow(stretch!, limitsOf(owner, timeout))
    if (result.overrun) owner.noteExpiredWait({ ...result, overrun: 'run' })
    return result.overrun ? 0 : result.left
  }
}

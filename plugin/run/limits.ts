// Starts the deadlines of tests, hooks, polls and browser actions.
import { Deadline, type DeadlineResult, judgeNow, type Limits } from '../clock/deadline.js'
import type { WorkerContext } from '../context.js'
import type { Diagnosis, Look } from '../explain/cause.js'
import { lessCpuWait, type LimitFacts } from '../protocol.js'
import type { Started } from '../sources/activity/activity.js'
import { roundMs } from '../util/format.js'
import type { Undo } from '../util/patch.js'
import { type TimerHandle, timers } from '../util/realm.js'
import type { Limit } from '../vitest/timeouts.js'
import type { Attempt } from './attempt.js'
import { diagnose } from './failures.js'
import { compileTimeoutOf, limitOf } from './meta.js'
import type { Owners } from './owners.js'

/** In ms. A closer look holds Vitest's error back for no longer. It is a whole run's time for looks, as concurrent ones queue. */
const LONGEST_LOOK = 15_000

/** In ms. Any timeout that is advised will do for such a hook, so it need not be named. */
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
  /** False where concurrent tests in a page leave it in doubt. */
  readonly #isHook: boolean
  readonly #unlist: Undo | undefined
  #state: 'running' | 'held back' | 'over' = 'running'
  #heldBack: TimerHandle | undefined

  constructor(owners: Owners, timeout: number, onExpire: () => void) {
    this.#owners = owners
    this.#owner = owners.find()
    this.#onExpire = onExpire
    this.#isHook = !this.#owner?.budgets.readBody && !(this.#owner?.shared && this.#owner.parent!.running.size)
    this.#deadline = startDeadline(owners.file.context, this.#owner, timeout, () => this.#expire())
    this.#unlist = this.#list()
  }

  /** The watchdog holds the thread to this limit until the undo. */
  #list(): Undo | undefined {
    return this.#owner?.context.progress.addLimit({
      facts: factsOf(this.#owner, this.#deadline),
      left: () => this.#deadline.peek(),
    })
  }

  read(): DeadlineResult {
    return this.#deadline.read()
  }

  unref(): void {
    this.#deadline.unref()
  }

  stop(): DeadlineResult {
    const result = this.#deadline.stop()
    this.#unlist?.()
    if (this.#state === 'running') this.#judge(result, false)
    // The code has finished while it was being looked at, which changes nothing.
    this.#letErrorThrough()
    this.#state = 'over'
    return result
  }

  /** The verdict is taken. The code still runs until Vitest aborts it, so this is the time to see what it does. */
  #expire(): void {
    this.#unlist?.()
    const result = this.#deadline.stop()
    const diagnosis = this.#judge(result, true)
    const looking = result.overrun === 'run' ? diagnosis?.lookCloser(this.#look(result)) : undefined
    this.#state = 'held back'
    if (!looking) return this.#letErrorThrough()
    const letThrough = (): void => this.#letErrorThrough()
    this.#heldBack = timers.setTimeout(letThrough, LONGEST_LOOK)
    looking.then(letThrough, letThrough)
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
      isOver: () => this.#state === 'over',
    }
  }

  #letErrorThrough(): void {
    if (this.#state !== 'held back') return
    this.#state = 'over'
    timers.clearTimeout(this.#heldBack)
    // Vitest calls the listeners of the abort signal, which may block too.
    const unlist = this.#list()
    this.#onExpire()
    unlist?.()
  }

  #judge(result: DeadlineResult, wasStopped: boolean): Diagnosis | undefined {
    const owner = this.#owner
    const { timeout, compileTimeout } = this.#deadline
    if (!owner) return undefined
    if (result.overrun) {
      this.#owners.expectLeftovers()
      const found = diagnose(owner, result, wasStopped)
      const lines = found?.lines ?? (() => [])
      owner.noteExpiry({
        timeout,
        compileTimeout: result.overrun === 'compile' ? compileTimeout : undefined,
        lines,
        wasBusy: found?.diagnosis.wasBusy,
      })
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
  const forget = context.activity.noteStarted(() => poll, context.clock.sites.here())
  const stopWatching = context.watchPollErrors((error) => (poll.lastError = error))
  const endWait = context.activity.beginWait('poll')
  function stop(): DeadlineResult {
    endWait()
    forget()
    stopWatching()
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

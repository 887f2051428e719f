import { Patches } from '../util/patch.js'
import { now } from '../util/realm.js'
import { PausedTimer, type SafeTimers, Timeouts } from './timeouts.js'

/**
 * Vitest 5's private `TaskDeadline`, which `withTimeout` makes for each task and stores as the runner's `_deadline`.
 */
interface TaskDeadline {
  timer: unknown
  endTime: number
}

/** Makes Vitest's deadlines ask the plugin's limits. The class is patched, as accessors would slow every test. */
function followPausedTimers(prototype: TaskDeadline): void {
  const patches = new Patches()
  patches.method('taskClock', prototype, 'exceeded', function (proceed) {
    return this.timer instanceof PausedTimer ? Boolean(this.timer.limit.stop().overrun) : proceed()
  })
  // Polls and browser actions learn from these two methods how long they may take.
  for (const name of ['remaining', 'settle']) {
    patches.method('timeLeft', prototype, name, function (proceed) {
      if (this.timer instanceof PausedTimer) {
        // The reading may take a while, which is not the task's time.
        const { left } = this.timer.limit.read()
        this.endTime = now() + left
      }
      return proceed()
    })
  }
}

export class Vitest5Timeouts extends Timeouts {
  readonly runnerFields = ['_deadline']
  readonly pollCallback = /timeoutController\.abort/
  /** The last ordinary timer, which may turn out to be a task's. */
  #lastTimer: { id: unknown; callback: () => void; ms: number; real: SafeTimers } | undefined
  readonly #followed = new WeakSet<object>()

  protected accessorsFor(runner: object): PropertyDescriptorMap {
    let deadline: TaskDeadline | undefined
    const set = (value: TaskDeadline | undefined): void => {
      this.lastRunner = runner
      this.#adopt((deadline = value))
    }
    return { _deadline: { get: () => deadline, set } }
  }

  protected setTimer(real: SafeTimers, callback: () => void, ms: number, args: unknown[]): unknown {
    this.#lastTimer = { id: real.setTimeout(callback, ms, ...args), callback, ms, real }
    return this.#lastTimer.id
  }

  /**
   * Swaps a deadline's timer for a limit. `withTimeout` stores a deadline just after the deadline has set its timer.
   */
  #adopt(deadline: TaskDeadline | undefined): void {
    const timer = this.#lastTimer
    this.#lastTimer = undefined
    if (!deadline || !timer || deadline.timer !== timer.id || !(timer.ms > 0)) return
    timer.real.clearTimeout(timer.id)
    deadline.timer = new PausedTimer(this.start(timer.ms, timer.callback), timer.ms).unref()
    const prototype = Object.getPrototypeOf(deadline) as TaskDeadline
    if (this.#followed.has(prototype)) return
    this.#followed.add(prototype)
    followPausedTimers(prototype)
  }
}

// Vitest 4.1's `withTimeout` (packages/runner/src/context.ts) writes `_currentTaskStartTime` and `_currentTaskTimeout`
// on its runner just before it sets a task's timer, which is how that timer is known. As the task returns,
// `withTimeout` reads the clock once more, and `clock-taps.ts` lets the plugin answer that read.

import { notify } from '../../util/notices.js'
import { now, runtime } from '../../util/realm.js'
import { PausedTimer, type SafeTimers, Timeouts } from '../timeouts.js'
import { getTaps, type Tap } from './clock-taps.js'

/** For a worker of Vitest 4.1 that was started without the preload. */
function describeMissingPreload(pool: string): string {
  const where =
    runtime === 'Node'
      ? `the pool "${pool}" does not pass project.config.execArgv to its workers`
      : `${runtime} does not run Node's --require in a test worker`
  return (
    `Vitest 4.1's timeouts do not pause here, as ${where}. They end a test as they do without the plugin. ` +
    'Budgets and matchers still work.'
  )
}

export class Vitest4Timeouts extends Timeouts {
  readonly runnerFields = ['_currentTaskTimeout']
  /** Bun prints `true` as `!0`. */
  readonly pollCallback = /hasTimedOut = (?:true|!0)/
  /** The task that is about to set its timer. `#running` is the timer of the last task that did. */
  #announced: { startTime: number; timeout?: number } | undefined
  #running: PausedTimer | undefined
  #tap: Tap | undefined

  override takeOverTimers(pool: string): void {
    const taps = getTaps()
    this.answersLastCheck = taps !== undefined || runtime === 'page'
    if (!this.answersLastCheck) notify(describeMissingPreload(pool))
    taps?.restore()
    super.takeOverTimers(pool)
  }

  /** Browser actions read these two fields to learn how long they may take. See `processTimeoutOptions` in Vitest. */
  protected accessorsFor(runner: object): PropertyDescriptorMap {
    return {
      _currentTaskStartTime: {
        get: () => {
          // The reading may take a while, which is not the task's time.
          const reading = this.#running?.limit.read()
          return reading && now() + reading.left - this.#running!.timeout
        },
        set: (startTime: number | undefined) => {
          this.lastRunner = runner
          this.#running = undefined
          this.#announced = startTime === undefined ? undefined : { startTime }
          if (this.#announced) this.#tap ??= getTaps()?.latest
        },
      },
      _currentTaskTimeout: {
        get: () => this.#running?.timeout,
        set: (timeout: number | undefined) => {
          if (this.#announced) this.#announced.timeout = timeout
        },
      },
    }
  }

  protected setTimer(real: SafeTimers, callback: () => void, ms: number, args: unknown[]): unknown {
    const task = this.#announced
    this.#announced = undefined
    if (task?.timeout !== ms || !(ms > 0) || !this.answersLastCheck) return real.setTimeout(callback, ms, ...args)
    this.#running = new PausedTimer(this.start(ms, callback), ms)
    this.#running.startTime = task.startTime
    return this.#running
  }

  protected override stopTimer({ limit, startTime, timeout }: PausedTimer): void {
    const { overrun } = limit.stop()
    // The next statement of `withTimeout` is `now() - startTime >= timeout`, so the tap decides its outcome.
    if (this.#tap && startTime !== undefined) this.#tap.next = startTime + (overrun ? timeout + 1 : 0)
  }
}

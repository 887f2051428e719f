// Starts the deadlines of tests, hooks and polls, and adds to Vitest's timeout errors why they came about.
import { bus } from '../clock/bus.js'
import { Deadline, type DeadlineResult } from '../clock/deadline.js'
import { mayBelongTo } from '../clock/owner.js'
import { formatMs } from '../clock/text.js'
import type { Limit } from '../internals/timeouts.js'
import type { FileRun } from './file-run.js'
import type { Longest } from './longest.js'
import { hints, listSpans } from './messages.js'
import type { TaskClock } from './task-clock.js'

const TIMED_OUT = /^(Test|Hook|The \w+ phase of "\w+" hook) timed out (?:in|after) ([\d.e+-]+)ms.*/

interface Overrun {
  owner: TaskClock | undefined
  timeout: number
  /** Set if the limit reached was this and not the timeout. */
  compileTimeout: number | undefined
  lines: string[]
}

export class TaskTimeouts {
  readonly #run: FileRun
  readonly #longest: Longest
  /** Those whose error has not been seen yet. */
  #overruns: Overrun[] = []
  readonly #explained = new Set<string>()

  constructor(run: FileRun, longest: Longest) {
    this.#run = run
    this.#longest = longest
  }

  start(role: 'task' | 'poll', timeout: number, onExpire: () => void): Limit {
    const owner = this.#run.findOwner()
    const compileTimeout = owner?.compileTimeout ?? Infinity
    if (role === 'poll') return new Deadline({ timeout, compileTimeout, onExpire }, bus.ledger)

    let judged = false
    const stop = (): DeadlineResult => {
      const result = deadline.stop()
      if (!judged) this.#judge(owner, deadline, result)
      judged = true
      return result
    }
    function expire(): void {
      stop()
      onExpire()
    }
    const deadline = new Deadline({ timeout, compileTimeout, onExpire: expire }, bus.ledger)
    return { stop, read: () => deadline.read(), unref: () => deadline.unref() }
  }

  /** Rewrites `error`, live or serialised, if it is the timeout of something that `clock` ran. */
  explain(error: unknown, clock: TaskClock): void {
    if (!this.#overruns.length) return
    const target = Object(error) as { message?: unknown; stack?: unknown }
    const { message, stack } = target
    if (typeof message !== 'string' || this.#explained.has(message)) return
    const [firstLine, subject, timeout] = TIMED_OUT.exec(message) ?? []
    const matches = this.#overruns.filter(
      (overrun) => overrun.timeout === Number(timeout) && mayBelongTo(overrun.owner, clock),
    )
    const overrun = matches.find(({ owner }) => owner === clock) ?? matches[0]
    if (!firstLine || !overrun) return
    this.#overruns.splice(this.#overruns.indexOf(overrun), 1)

    const explained =
      overrun.compileTimeout === undefined
        ? [firstLine, ...overrun.lines].join('\n') + message.slice(firstLine.length)
        : [
            `${subject} timed out: it waited for compiles for longer than its compileTimeout of ${overrun.compileTimeout}ms.`,
            ...overrun.lines,
          ].join('\n')
    this.#explained.add(explained)
    target.message = explained
    if (typeof stack === 'string') target.stack = stack.replace(message, () => explained)
  }

  /** For the errors of hooks, which reach the task's result without passing the plugin. */
  explainResult(clock: TaskClock): void {
    if (!this.#overruns.length) return
    for (const error of clock.task.result?.errors ?? []) this.explain(error, clock)
    this.#overruns = this.#overruns.filter(({ owner }) => owner && owner !== clock && !owner.ended)
  }

  #judge(owner: TaskClock | undefined, { timeout, compileTimeout }: Deadline, result: DeadlineResult): void {
    if (result.overrun) {
      this.#run.asyncOwner.expectLeftovers()
      this.#overruns.push({
        owner,
        timeout,
        compileTimeout: result.overrun === 'compile' ? compileTimeout : undefined,
        lines: this.#describe(result),
      })
    } else if (owner && !owner.shared && result.wall >= timeout) {
      owner.getLog().savedFromTimeout = timeout
    }
  }

  #describe({ overrun, start, wall, compile, run }: DeadlineResult): string[] {
    const open = [...bus.ledger.stale, ...bus.ledger.live].toSorted((a, b) => a.start - b.start)
    const longest = this.#longest.since(start)
    return [
      `- Run time ${formatMs(run)}; compile time ${formatMs(compile)}, which the timeout leaves out; ${formatMs(wall)} in all.`,
      ...listSpans(this.#run, 'Compiles still open', open),
      ...(overrun === 'compile' && open.length ? [] : listSpans(this.#run, 'Longest compiles', longest)),
      ...hints(this.#run, start),
      ...(overrun === 'compile'
        ? ["If the compile is only slow, raise compileTimeout in the test's meta or in compileClock()."]
        : []),
    ]
  }
}

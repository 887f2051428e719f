// Starts the deadlines of tests, hooks and polls, and adds to Vitest's timeout errors why they came about.
import { bus } from '../clock/bus.js'
import { judgedTime } from '../clock/cpu-wait/judged.js'
import { Deadline, type DeadlineOptions, type DeadlineResult } from '../clock/deadline.js'
import { Object } from '../text/builtins.js'
import { readTimeoutMessage } from '../vitest/timeout-errors.js'
import type { Limit } from '../vitest/timeouts.js'
import type { Attempt } from './attempt.js'
import { compileTimeoutOf } from './budgets/limits.js'
import { messages } from './errors.js'
import type { Owners } from './owners.js'

/** So that a message is not explained twice. */
const EXPLAINED = /^- Run time .* which the timeout leaves out/m

/** The deadline of a test or hook. It leaves its verdict with the attempt that was running when it started. */
class TaskLimit extends Deadline {
  readonly #owners: Owners
  readonly #owner: Attempt | undefined
  #stopped = false

  constructor(owners: Owners, owner: Attempt | undefined, limits: DeadlineOptions) {
    super(limits, bus.ledger)
    this.#owners = owners
    this.#owner = owner
  }

  override stop(): DeadlineResult {
    const result = super.stop()
    const owner = this.#owner
    if (!owner || this.#stopped) return result
    this.#stopped = true
    const { timeout } = this
    if (result.overrun) {
      this.#owners.expectLeftovers()
      const compileTimeout = result.overrun === 'compile' ? this.compileTimeout : undefined
      const lines = messages.get().describeExpiry(owner.settings, result)
      owner.noteExpiry({ timeout, compileTimeout, lines })
    } else if (!owner.shared && result.wall >= timeout) {
      owner.getLog().saved.savedFromTimeout = timeout
      owner.judge(result, timeout)
    }
    return result
  }
}

export function startLimit(owners: Owners, role: 'task' | 'poll', timeout: number, onExpire: () => void): Limit {
  const owner = owners.find()
  const compileTimeout = owner ? compileTimeoutOf(owner.task, owner.settings, timeout) : Infinity
  const limits = { timeout, compileTimeout, onExpire, excused: owner?.excused }
  return role === 'poll' ? new Deadline(limits, bus.ledger) : new TaskLimit(owners, owner, limits)
}

/** Rewrites `error`, live or serialised, if it is the timeout of something that `attempt` ran. */
export function explainTimeout(error: unknown, attempt: Attempt): void {
  const target = Object(error) as { message?: unknown; stack?: unknown }
  const { message, stack } = target
  if (typeof message !== 'string' || EXPLAINED.test(message)) return
  const said = readTimeoutMessage(message)
  const expiry = said && attempt.takeExpiry(said.timeout)
  if (!expiry) return

  const { compileTimeout, lines } = expiry
  const stuck = `${said.subject} timed out: it waited for compiles for longer than its compileTimeout of ${compileTimeout}ms.`
  const [first, rest] =
    compileTimeout === undefined ? [said.firstLine, message.slice(said.firstLine.length)] : [stuck, '']
  const explained = [first, ...lines].join('\n') + rest
  target.message = explained
  if (typeof stack === 'string') target.stack = withMessage(stack, message, explained)
}

/** Vitest prints errors with equal stacks as one, and the stack of a timeout may lack its message. */
function withMessage(stack: string, old: string, message: string): string {
  // A line with an @ could be read as a frame.
  const head = message.replace(/^.*@.*\n?/gm, '')
  return stack.includes(old) ? stack.replace(old, () => head) : `Error: ${head}\n${stack.replace(/^Error\b.*\n/, '')}`
}

/** The errors of hooks reach the task's result without passing the plugin. */
export function explainHookTimeouts(attempt: Attempt): void {
  const errors = attempt.task.result?.errors
  if (errors) for (const error of errors) explainTimeout(error, attempt)
}

/** For a wait whose timer is elsewhere. The function returned says how many ms of a timeout are left. */
export function startCountdown(owner: Attempt | undefined): (timeout: number) => number {
  const read = bus.ledger.stretch(undefined, owner?.excused)
  return (timeout) => {
    const split = read('settled')
    const isOver = !owner || owner.ended || split.compile >= compileTimeoutOf(owner.task, owner.settings, timeout)
    return isOver ? 0 : timeout - judgedTime(split, true)
  }
}

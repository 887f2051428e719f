import type { WorkerContext } from '../context.js'
import type { AsyncContext } from '../util/async-context.js'
import type { Task } from '../vitest/types.js'
import { Attempt } from './attempt.js'
import { Looks } from './look.js'

const MOST_SEARCHED = 100

const parentOf = (task: Task): Task | undefined => (task === task.file ? undefined : (task.suite ?? task.file))
const isConcurrent = (task: Task | undefined): boolean =>
  task !== undefined && (task.concurrent === true || isConcurrent(task.suite))
/** Vitest does not call `onAfterRunTask` for a test that skips itself or is cancelled, so its mode must tell. */
const hasSkipped = ({ task }: Attempt): boolean => task.mode === 'skip'

function firstTwoRunning({ running }: Attempt): Attempt[] {
  const found: Attempt[] = []
  for (const attempt of running) {
    if (running.size === 1 || !hasSkipped(attempt)) found.push(attempt)
    if (found.length === 2) break
  }
  return found
}

export interface OwnerRules {
  context: WorkerContext
  /** Called just before an attempt ends. `isLast` is false if another attempt at its test follows. */
  onEnd(attempt: Attempt, isLast: boolean): void
  createStorage(): AsyncContext<Attempt> | undefined
}

/** Knows which attempts of one file are running, and which of them the running code belongs to. */
export class Owners {
  readonly file: Attempt
  readonly looks: Looks
  readonly #rules: OwnerRules
  readonly #latest = new Map<Task, Attempt>()
  /** An async context slows every promise on Node 20, so it is on only while some attempt is followed. */
  #storage: AsyncContext<Attempt> | undefined
  readonly #followed = new Set<Attempt>()
  #hasLeftovers = false

  constructor(file: Task, rules: OwnerRules) {
    this.#rules = rules
    this.looks = new Looks(rules.context.clock)
    this.file = this.start(file)
  }

  latestOf(task: Task): Attempt | undefined {
    return this.#latest.get(task)
  }

  /** Whether at most one test or suite is running, apart from the suites around it. */
  get hasOneRunning(): boolean {
    for (let owner: Attempt | undefined = this.file; owner;) {
      const [first, second] = firstTwoRunning(owner)
      if (second) return false
      owner = first
    }
    return true
  }

  /**
   * The attempt that the running code belongs to or, given one of Node's timers, that set it. Undefined once the file
   * is done.
   */
  find(timer?: object): Attempt | undefined {
    const storage = this.#followed.size ? this.#storage : undefined
    const known = timer ? storage?.storeOf?.(timer) : storage?.getStore()
    // What a finished task left behind is not the work of the test that is running now.
    const isLeftover = known ? known.ended : this.#hasLeftovers && this.#followed.size > 0
    let owner: Attempt | undefined = known ?? this.file
    while (owner?.ended) owner = owner.parent
    while (owner?.running.size) {
      const [first, second] = firstTwoRunning(owner)
      if (second || isLeftover) return owner.sharedOwner
      if (!first) break
      owner = first
    }
    return owner
  }

  /** Starts an attempt, and ends the task's earlier one. */
  start(task: Task): Attempt {
    const outer = parentOf(task)
    const earlier = this.#latest.get(task)
    const parent = outer && this.#latest.get(outer)
    if (earlier) this.end(earlier, false)
    if (parent) this.#endSkipped(parent)

    const attempt = new Attempt(task, parent, this.#rules.context)
    if (task.type === 'suite') attempt.renewSharedOwner()
    if (earlier) attempt.follow(earlier)
    this.#latest.set(task, attempt)
    this.#rules.context.hangNotes?.onAttemptStart(task)
    if (this.#hasLeftovers || isConcurrent(task)) this.#follow(attempt)
    return attempt
  }

  end(attempt: Attempt, isLast = true): void {
    if (attempt.ended) return
    for (const inner of attempt.running) this.end(inner)
    this.#rules.onEnd(attempt, isLast)
    attempt.end()
    if (!attempt.shared) this.#rules.context.hangNotes?.onAttemptEnd(attempt.task, attempt.hasTimedOut)
    if (this.#followed.delete(attempt) && !this.#followed.size) this.#storage!.disable()

    const { parent } = attempt
    if (!parent || attempt.shared) return
    const sharedOwner = parent.sharedOwner!
    if (parent.running.size || !sharedOwner.isUsed) return
    this.end(sharedOwner)
    parent.renewSharedOwner()
  }

  /**
   * Call this after a timeout. The code that timed out may still be running, so every later attempt is followed through
   * the async context.
   */
  expectLeftovers(): void {
    this.#hasLeftovers = true
  }

  /** Calls `fn` as the work of `attempt`, whichever task's turn ended to let it start. */
  runAs<T>(attempt: Attempt, fn: () => T): T {
    return this.#followed.size ? this.#storage!.run(attempt, fn) : fn()
  }

  /**
   * Ends the attempts of tests that have skipped themselves. Among very many concurrent tests the search would be
   * quadratic, so there a skipped test ends with its suite.
   */
  #endSkipped({ running }: Attempt): void {
    if (running.size > MOST_SEARCHED) return
    for (const attempt of running) if (hasSkipped(attempt)) this.end(attempt)
  }

  #follow(attempt: Attempt): void {
    this.#storage ??= this.#rules.createStorage()
    this.#storage?.enterWith(attempt)
    if (this.#storage) this.#followed.add(attempt)
  }
}

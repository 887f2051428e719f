// A thread that is blocked can say nothing, so a worker tells Vitest's process of each limit before the code under it
// runs.
import type { Progress, RunningLimit, WorkerContext } from '../context.js'
import { describeCommand } from '../explain/pending.js'
import type { LimitFacts, ProgressMessage, Site, TaskOutcome, UnsentLog } from '../protocol.js'
import type { Command } from '../sources/activity/activity.js'
import { captureStack } from '../util/call-site.js'
import { plain, relativeSite } from '../util/format.js'
import { nodeApi } from '../util/node-api.js'
import { Patches, replace, type Undo } from '../util/patch.js'
import { type TimerHandle, timers } from '../util/realm.js'
import type { Task, Test } from '../vitest/types.js'
import { Phases } from './phases.js'
import { keepUnsentLogs } from './unsent-logs.js'

/** In ms. A thread that is free says so this often, also while its test's timeout is paused. */
const HEARTBEAT = 1000
/** The key of the symbol on Node's `process` under which the inspector finds the function that gives an `Answer`. */
export const ASK = 'vitest-compile-clock.ask'
/** A message names the innermost of the user's functions, and the way there from the test. */
const MOST_FRAMES = 3
/** A copy of each result is kept in case Vitest never sends it. These bound its errors, and each of their texts. */
const MOST_KEPT = { errors: 10, characters: 10_000 }

/** What a blocked thread says when it is interrupted. */
export interface Answer {
  /** The ms that the thread's timeout has left, with compile time and CPU wait left out. */
  left: number
  /** The test whose code is running, if that is known. */
  taskId?: string
  /** The limit of the test in `taskId`. The limit that the watchdog was told of may be a concurrent test's. */
  limit?: LimitFacts
  frames: { name: string; site: Site }[]
  logs: UnsentLog[]
}

/** Gets each message to Vitest's process at once, with no help from the event loop. */
export type SendProgress = (progress: ProgressMessage) => void

/** What only a worker in Node can say of itself. */
export type Flags = Pick<ProgressMessage, 'mayBeDebugged' | 'hasLostSignal'>

interface Listed extends RunningLimit {
  isOver: boolean
}

const endOf = ({ startedAt, facts }: RunningLimit): number =>
  startedAt + facts.timeout + (facts.blockedTimeout || Infinity)

export class WorkerProgress implements Progress {
  readonly #send: SendProgress
  readonly #readFlags: () => Flags
  /**
   * The limits, in the order of their ends. A limit that is over stays in the list until it is the last, so that the
   * end of a test needs no search.
   */
  #limits: Listed[] = []
  #leftover: LimitFacts | undefined
  readonly #untimed = new Set<Task>()
  #unsent: TaskOutcome[] = []
  #hasFlushed = false
  /** Undefined between two files. */
  #phases: Phases | undefined
  #count = 0
  #heartbeat: TimerHandle | undefined

  constructor(send: SendProgress, readFlags = (): Flags => ({})) {
    this.#send = send
    this.#readFlags = readFlags
  }

  startFile(context: WorkerContext, task: Task, worker?: Omit<NonNullable<ProgressMessage['file']>, 'id'>): void {
    timers.clearTimeout(this.#heartbeat)
    this.#unsent = []
    this.#limits = []
    this.#leftover = undefined
    this.#untimed.clear()
    this.#phases = new Phases(context, task)
    this.#hasFlushed = true
    this.#publish({ file: { id: task.id, later: [], ...worker } })
    this.#beatSoon()
  }

  /** `setupFile` is undefined for the test file itself. */
  onImport(setupFile: string | undefined): void {
    this.#phases?.next(setupFile ? `The setup file ${plain(setupFile)} of` : 'The import of')
    this.#publish()
  }

  endImport(): void {
    this.#phases?.next("A fixture's teardown, or other code with no timeout, in")
    this.#publish()
  }

  endFile(): void {
    if (!this.#leftover) timers.clearTimeout(this.#heartbeat)
    this.#phases = undefined
    this.#limits = []
    this.#publish()
  }

  addLimit(limit: RunningLimit): Undo {
    const listed = { ...limit, isOver: false }
    const limits = this.#limits
    limits.splice(limits.findLastIndex((other) => endOf(other) <= endOf(limit)) + 1, 0, listed)
    this.#leftover = undefined
    this.#publish()
    return () => {
      listed.isOver = true
      this.#phases?.next()
      while (limits.at(-1)?.isOver) limits.pop()
      this.#publish()
    }
  }

  expectLeftover(facts: LimitFacts): void {
    this.#leftover = facts
    this.#publish()
  }

  /** A test with no timeout may block for as long as it likes, also beside one that has a timeout. */
  onTestStart(test: Test): void {
    this.#phases?.onTestStart(test)
    if (test.timeout > 0 && test.timeout < Infinity) return
    this.#untimed.add(test)
    this.#publish()
  }

  onUntimedHook(task: Task): void {
    this.#phases?.exempt(task)
    this.#publish()
  }

  /**
   * Keeps the task's result for the next message. Vitest sends results in batches, and a blocked thread would never
   * send its last batch.
   */
  onTaskEnd(task: Task, hasResult = true): void {
    this.#untimed.delete(task)
    this.#phases?.onTaskEnd(task)
    if (!hasResult) return
    const { state = 'skip', duration, startTime, retryCount, errors } = task.result ?? {}
    const cut = (text: unknown): string | undefined =>
      typeof text === 'string' ? text.slice(0, MOST_KEPT.characters) : undefined
    const plainErrors = errors
      ?.slice(0, MOST_KEPT.errors)
      .map(({ name, message, stack, diff }) => ({ name, message: cut(message), stack: cut(stack), diff: cut(diff) }))
    this.#unsent.push({
      id: task.id,
      result: { state, duration, startTime, retryCount, errors: plainErrors },
      timing: task.meta.compileClock,
    })
  }

  onResultsSent(): void {
    this.#unsent = []
    this.#hasFlushed = true
  }

  /**
   * Reports a synchronous child process, as the thread cannot be asked while it waits for one. Call the function
   * returned once the child has ended.
   */
  beginBlockingChild(child: ProgressMessage['child']): Undo {
    this.#publish({ child, isExact: true })
    return () => this.#publish()
  }

  /**
   * Says where the thread is. The inspector calls this on top of the blocked code, so the stack has that code's frames.
   */
  answer({ clock, settings }: WorkerContext, logs: UnsentLog[]): Answer {
    const frames = clock.sites.usersFrames(captureStack())
    const shown = frames.length > MOST_FRAMES ? [...frames.slice(0, MOST_FRAMES - 1), frames.at(-1)!] : frames
    const taskId = (clock.findOwner()?.task as Task | undefined)?.id
    const running = this.#limits.filter(({ isOver }) => !isOver)
    // If no limit is running, the watchdog has acted on an outdated message, as when the disk is full. It is then told
    // that time is left, unless code that has timed out may still be running.
    const withoutLimit = this.#leftover ? -this.#leftover.blockedTimeout : HEARTBEAT
    return {
      left: running.length
        ? running.reduce((most, limit) => Math.max(most, limit.left(true)), -Infinity)
        : withoutLimit,
      taskId,
      logs,
      limit: running.findLast(({ facts }) => facts.taskId === taskId)?.facts,
      frames: shown.map(({ name, site }) => ({ name, site: relativeSite(settings.root, site) })),
    }
  }

  /** Tells Vitest's process at once that a flag has changed, since the thread may block before its next message. */
  onFlagChange(): void {
    this.#publish()
  }

  get #hasNoLimit(): boolean {
    return !this.#limits.length && !this.#untimed.size
  }

  #beatSoon(): void {
    this.#heartbeat = timers.setTimeout(() => {
      this.#publish({ isExact: true })
      this.#beatSoon()
      if (this.#hasNoLimit) void this.#phases?.lookIfDue(() => this.#publish())
    }, HEARTBEAT)
    this.#heartbeat.unref?.()
  }

  /** The limit that the watchdog is told of. Of several, it is the one that may run for longest. */
  #lastToEnd(isExact: boolean): ProgressMessage['limit'] {
    const last = this.#limits.at(-1)
    if (!last) return this.#leftover && !this.#phases?.hasUntimedHook ? { ...this.#leftover, left: 0 } : undefined
    return { ...last.facts, left: last.left(isExact) }
  }

  #publish({
    file,
    child,
    isExact = false,
  }: Pick<ProgressMessage, 'file' | 'child'> & { isExact?: boolean } = {}): void {
    const limit = this.#untimed.size ? undefined : this.#lastToEnd(isExact)
    const [outcomes, isReset] = [this.#unsent, this.#hasFlushed]
    this.#unsent = []
    this.#hasFlushed = false
    this.#send({
      count: ++this.#count,
      file,
      outcomes,
      isReset,
      limit,
      child,
      stall: this.#hasNoLimit ? this.#phases?.stall : undefined,
      ...this.#readFlags(),
    })
  }
}

/** In Node: lets Vitest's process find out what the thread is blocked on, until the undo. */
export function answerWhenBlocked(progress: WorkerProgress, context: WorkerContext): Undo {
  const { activity, clock, settings } = context
  const patches = new Patches()
  const readLogs = keepUnsentLogs(patches)
  function onBlock(child: Command | undefined): Undo {
    if (!child) return () => {}
    const command = describeCommand(child.program, child.args, settings.root)
    const isCompiling = [...clock.live].some(({ mode }) => mode !== 'background')
    return progress.beginBlockingChild({
      command,
      position: clock.sites.here().unmapped,
      isCompiling,
      logs: readLogs(),
    })
  }
  patches.add(activity.listen({ onBlock }))
  patches.add(replace(nodeApi!.process, Symbol.for(ASK), () => progress.answer(context, readLogs())))
  return patches.undo
}

/**
 * A listener of SIGUSR1 replaces the handler with which Node opens its inspector, and once it is removed the signal
 * kills the process. The function returned tells whether there has been one.
 */
export function watchInspectorSignal(patches: Patches, onListener: () => void): () => boolean {
  const process = nodeApi!.process as NodeJS.Process & { _events: { newListener?: unknown } }
  let hasListened = process.listenerCount('SIGUSR1') > 0
  // Node starts to handle a signal in its own `newListener` listener, `startListeningIfSignal`
  // (lib/internal/process/signal.js). That listener is wrapped in the private `process._events`, as a test could see an
  // added one. Only a process's main thread has it.
  const { newListener } = process._events
  const [holder, key] = Array.isArray(newListener) ? [newListener, 0] : [process._events, 'newListener']
  patches.method<object>('signals', holder, key, (proceed, [event]) => {
    hasListened ||= event === 'SIGUSR1'
    if (event === 'SIGUSR1') onListener()
    return proceed()
  })
  return () => hasListened
}

// A thread that is blocked can say nothing, so a worker tells Vitest's process of each limit before the code under it runs.
import type { Progress, RunningLimit, WorkerContext } from '../context.js'
import { describePending } from '../explain/pending.js'
import type { LimitFacts, ProgressMessage, Site, TaskOutcome } from '../protocol.js'
import type { Command } from '../sources/activity/activity.js'
import { captureStack } from '../util/call-site.js'
import { relativeSite } from '../util/format.js'
import { Patches, replace, type Undo } from '../util/patch.js'
import { builtin, type TimerHandle, timers } from '../util/realm.js'
import type { Task, Test } from '../vitest/types.js'

/** In ms. A thread that is free says so this often, also while its test's timeout is paused. */
const HEARTBEAT = 1000
/** Where a function is left on Node's `process`, for the inspector to call while the thread is blocked. */
export const ASK = 'vitest-compile-clock.ask'
/** A message names the innermost of the user's functions, and the way there from the test. */
const MOST_FRAMES = 3

/** What a blocked thread says when it is interrupted. */
export interface Answer {
  /** The ms that its timeout has left, with compile time and CPU wait left out. */
  left: number
  /** The test whose code is running, if that is known. */
  taskId?: string
  /** That test's limit, as a concurrent one's may be the last to end. */
  limit?: LimitFacts
  frames: { name: string; site: Site }[]
}

/** Gets each message to Vitest's process at once, with no help from the event loop. */
export type SendProgress = (progress: ProgressMessage) => void

export class WorkerProgress implements Progress {
  readonly #send: SendProgress
  readonly #limits = new Set<RunningLimit>()
  readonly #untimed = new Set<Task>()
  #unsent: TaskOutcome[] = []
  #hasFlushed = false
  #stage: ProgressMessage['stage']
  #count = 0
  #heartbeat: TimerHandle | undefined

  constructor(send: SendProgress) {
    this.#send = send
  }

  startFile(file: ProgressMessage['file']): void {
    this.#unsent = []
    this.#limits.clear()
    this.#untimed.clear()
    this.#stage = 'import'
    this.#hasFlushed = true
    this.#publish({ file })
  }

  endImport(): void {
    this.#stage = 'tests'
    this.#publish()
    this.#beatSoon()
  }

  endFile(): void {
    timers.clearTimeout(this.#heartbeat)
    this.#stage = undefined
    this.#limits.clear()
    this.#publish()
  }

  addLimit(limit: RunningLimit): Undo {
    this.#limits.add(limit)
    this.#publish({ fresh: limit })
    return () => this.#limits.delete(limit) && this.#publish()
  }

  /** A test with no timeout may block for as long as it likes, also beside one that has a timeout. */
  onTestStart(test: Test): void {
    if (test.timeout > 0 && test.timeout < Infinity) return
    this.#untimed.add(test)
    this.#publish()
  }

  /** Vitest sends results in batches, and a blocked thread would keep the last one for ever. */
  onTaskEnd(task: Task): void {
    this.#untimed.delete(task)
    const { state = 'skip', duration, startTime, retryCount, errors } = task.result ?? {}
    const plainErrors = errors?.map(({ name, message, stack, diff }) => ({ name, message, stack, diff }))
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

  /** The thread cannot be asked while it waits for a child. Call the function returned once that has ended. */
  beginBlockingChild(child: string): Undo {
    this.#publish({ child })
    return () => this.#publish()
  }

  /** It runs inside the blocked code, whose frames lie below it. */
  answer({ clock, settings }: WorkerContext): Answer {
    const frames = clock.sites.usersFrames(captureStack())
    const shown = frames.length > MOST_FRAMES ? [...frames.slice(0, MOST_FRAMES - 1), frames.at(-1)!] : frames
    const taskId = (clock.findOwner()?.task as Task | undefined)?.id
    return {
      // With no limit, what Vitest's process has read is out of date, as when the disk is full.
      left: this.#limits.size ? Math.max(...Array.from(this.#limits, (limit) => limit.left())) : HEARTBEAT,
      taskId,
      limit: [...this.#limits].findLast(({ facts }) => facts.taskId === taskId)?.facts,
      frames: shown.map(({ name, site }) => ({ name, site: relativeSite(settings.root, site) })),
    }
  }

  #beatSoon(): void {
    this.#heartbeat = timers.setTimeout(() => {
      this.#publish()
      this.#beatSoon()
    }, HEARTBEAT)
    this.#heartbeat.unref?.()
  }

  /** Of several limits, the one that may run for longest has the last word. */
  #lastToEnd(fresh: RunningLimit | undefined): ProgressMessage['limit'] {
    let last: ProgressMessage['limit']
    for (const limit of this.#limits) {
      const { facts } = limit
      const left = limit === fresh ? facts.timeout : limit.left()
      if (!last || left + facts.blockedTimeout >= last.left + last.blockedTimeout) last = { ...facts, left }
    }
    return last
  }

  #publish({
    file,
    child,
    fresh,
  }: { file?: ProgressMessage['file']; child?: string; fresh?: RunningLimit } = {}): void {
    const limit = this.#untimed.size ? undefined : this.#lastToEnd(fresh)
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
      stage: this.#stage,
    })
  }
}

/** In Node: lets Vitest's process find out what the thread is blocked on, until the undo. */
export function answerWhenBlocked(progress: WorkerProgress, context: WorkerContext): Undo {
  const { activity, clock, settings } = context
  const patches = new Patches()
  function onBlock(child: Command | undefined): Undo {
    if (!child) return () => {}
    return progress.beginBlockingChild(
      describePending({ is: 'child process', ...child, callSite: clock.sites.here() }, settings.root),
    )
  }
  patches.add(activity.listen({ onBlock }))
  patches.add(replace(builtin!('process'), Symbol.for(ASK), () => progress.answer(context)))
  return patches.undo
}

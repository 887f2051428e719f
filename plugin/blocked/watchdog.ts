// A thread that is blocked cannot fire its own timeout, and code outside a test has none. So each worker tells Vitest's
// process what it is about to run (`progress.ts`, through `board.ts`), and the watchdog checks them all four times a
// second. It names one that is overdue, asks it where it is (`ask.ts`), and in the end ends it and finishes its file.
import type { TestProject, Vitest } from 'vitest/node'
import type { LimitFacts, ProgressState, Stall, TaskOutcome } from '../protocol.js'
import { LONGEST_LOOK } from '../run/look.js'
import { PREFIX } from '../util/check.js'
import { debug } from '../util/debug.js'
import { brief, errorText, formatLine, plain } from '../util/format.js'
import { bailIfDue, type Ending, finishFile, projectOf, titleOf } from '../vitest/host/ended-file.js'
import { mapToSource } from '../vitest/host/source-maps.js'
import { forgetPendingTransforms, pendingTransformsOf } from '../vitest/host/transforms.js'
import type { Answer } from './progress.js'
import { describeNotice, describeStall, formatDuration, listUnder, nextLookAt } from './stall.js'

/** In ms. Time is counted in these steps, so that a run that is suspended adds none. */
export const STEP = 250
/** In ms. A thread that is free has sent a heartbeat within this time. */
const SURELY_BLOCKED = 2000

/** A worker or a page, as of its latest message. */
export interface Watched {
  /** Identifies the worker or page, and stays the same for as long as it runs one file. */
  key: string
  what: 'worker' | 'page'
  fileId: string
  state: ProgressState
  outcomes(): TaskOutcome[]
  /** Asks the thread where it is. Undefined if it does not answer, and `'paused'` if a debugger may be holding it. */
  ask(): Promise<Answer | 'paused' | undefined>
  /** How long the thread has waited for a CPU in the last `ms`, where that is known without asking it. */
  cpuWaitIn?(ms: number): number
  /**
   * Cuts the worker or page off: once this resolves, no more of its results come. Call the function that it gives to
   * let the run go on. Undefined if the worker or page cannot be ended.
   */
  stop(): Promise<(() => unknown) | undefined>
}

/** How long a worker has been silent, or has been in one phase. */
interface Age {
  /** The worker's count of its messages, or of its phases. */
  count: number | undefined
  ms: number
  /** The age at which the worker is next looked at. */
  nextLook?: number
  isNamed?: boolean
}

type Ages = Record<'silence' | 'phase', Age>
type Limit = NonNullable<ProgressState['limit']>

function grow(age: Age | undefined, count: number | undefined): Age {
  return age && age.count === count ? Object.assign(age, { ms: age.ms + STEP }) : { count, ms: 0 }
}

export class Watchdog {
  readonly #vitest: Vitest
  readonly #sources: (() => Watched[])[] = []
  #ages = new Map<string, Ages>()
  readonly #stalledProjects = new Set<TestProject>()
  #timer: NodeJS.Timeout | undefined

  constructor(vitest: Vitest) {
    this.#vitest = vitest
  }

  add(source: () => Watched[]): void {
    this.#sources.push(source)
  }

  start(): void {
    this.#timer ??= setInterval(() => this.step(), STEP).unref()
  }

  stop(): void {
    clearInterval(this.#timer)
    this.#timer = undefined
    this.#ages.clear()
    for (const project of this.#stalledProjects) forgetPendingTransforms(project)
    this.#stalledProjects.clear()
  }

  step(): void {
    const before = this.#ages
    this.#ages = new Map()
    for (const watched of this.#sources.flatMap((source) => source())) {
      const { count, limit, stall } = watched.state
      const last = before.get(watched.key)
      const ages = { silence: grow(last?.silence, count), phase: grow(last?.phase, stall?.count) }
      this.#ages.set(watched.key, ages)
      const judging = [
        limit && this.#judgeLimit(watched, limit, ages.silence),
        stall && this.#judgeStall(watched, stall, ages),
      ]
      for (const each of judging) {
        each?.catch((error: unknown) => this.#say(watched.fileId, `could not be ended: ${errorText(error)}`))
      }
    }
  }

  #say(taskId: string, text: string): void {
    const title = titleOf(this.#vitest, taskId)
    if (title) this.#vitest.logger.error(`${PREFIX} ${plain(title)} ${text}.`)
  }

  async #judgeLimit(watched: Watched, limit: Limit, silence: Age): Promise<void> {
    const { child } = watched.state
    // A thread that cannot be asked may be compiling, unless it has said that it is waiting for a child.
    const compileAllowance = child && !child.isCompiling ? 0 : limit.compileTimeout || Infinity
    const endsAt = Math.max(0, limit.left) + limit.blockedTimeout
    if (silence.ms >= Math.max(0, limit.left) + SURELY_BLOCKED && !silence.isNamed) {
      silence.isNamed = true
      const unless = compileAllowance ? ', unless it may be compiling' : ''
      const ending = limit.blockedTimeout
        ? `, and will be ended after ${formatDuration(endsAt)} (blockedTimeout)${unless}`
        : ''
      this.#say(limit.taskId, `has not answered for ${formatDuration(silence.ms)}${ending}`)
    }
    if (!limit.blockedTimeout || silence.ms < Math.max(endsAt, SURELY_BLOCKED, silence.nextLook ?? 0)) return

    silence.nextLook = Infinity
    const answer = await watched.ask()
    if (answer === 'paused' || this.#ages.get(watched.key)?.silence !== silence) return
    const left = answer?.left ?? limit.left + compileAllowance + (watched.cpuWaitIn?.(silence.ms) ?? 0) - silence.ms
    const grace = left + limit.blockedTimeout
    if (grace > 0) {
      silence.nextLook = silence.ms + (answer ? grace : Math.min(grace, limit.blockedTimeout))
      return
    }
    debug(`a blocked ${watched.what} is being ended`, {
      silence: silence.ms,
      left,
      blockedTimeout: limit.blockedTimeout,
    })
    const { subject, timeout }: LimitFacts = answer?.limit ?? limit
    const verdict = `${subject} timed out in ${timeout}ms, and never gave its thread back, so its ${watched.what} was ended after ${formatDuration(silence.ms)}.`
    await this.#end(watched, answer, [answer?.taskId, limit.taskId], [verdict, ...this.#describeBlock(watched, answer)])
  }

  async #judgeStall(watched: Watched, stall: Stall, { silence, phase }: Ages): Promise<void> {
    const due = (phase.nextLook ??= nextLookAt(0, stall.limit))
    if (phase.ms < due || watched.state.mayBeDebugged) return
    // A worker that is free finds out by itself where it is waiting (`Phases.lookIfDue`). It is silent while it takes
    // that heap snapshot, which must not be taken for a blocked thread.
    const { where, lookedAt = 0 } = stall
    const isBlocked = silence.ms >= SURELY_BLOCKED && (where !== undefined || !lookedAt)
    if (!(where && lookedAt >= due) && !isBlocked && phase.ms < due + LONGEST_LOOK) return

    phase.nextLook = Infinity
    const answer = isBlocked ? await watched.ask() : undefined
    if (answer === 'paused' || this.#ages.get(watched.key)?.phase !== phase) return
    const project = projectOf(this.#vitest, watched.fileId)
    const lines = [
      ...(isBlocked ? this.#describeBlock(watched, answer) : (where ?? [])),
      ...(isBlocked ? [] : listUnder('Vite has not finished transforming', pendingTransformsOf(project))),
    ]
    const name = `${stall.phase} ${plain(titleOf(this.#vitest, stall.taskId) ?? '')}`
    if (due !== stall.limit) {
      phase.nextLook = nextLookAt(due, stall.limit)
      return this.#vitest.logger.error(describeNotice(name, stall.limit, lines))
    }
    debug(`a stalled ${watched.what} is being ended`, { age: phase.ms, silence: silence.ms, stallTimeout: stall.limit })
    this.#stalledProjects.add(project)
    await this.#end(watched, answer, [stall.taskId], describeStall(name, stall.limit, lines))
  }

  #describeBlock({ fileId, state: { child } }: Watched, answer: Answer | undefined): string[] {
    const frames = answer?.frames ?? []
    const lines = [...new Set(frames.map(({ site }) => formatLine(site)))].join(', called from ')
    const name = frames[0]?.name ? `${brief(frames[0].name)} ` : ''
    const childSite = child?.position && ` at ${formatLine(mapToSource(this.#vitest, fileId, child.position))}`
    return [
      ...(lines ? [`- It was running ${name}at ${lines}`] : []),
      ...(child ? [`- It was blocked on a child process: ${child.command}${childSite ?? ''}`] : []),
    ]
  }

  async #end(
    watched: Watched,
    answer: Answer | undefined,
    suspects: Ending['suspects'],
    lines: string[],
  ): Promise<void> {
    const { fileId, state } = watched
    const release = await watched.stop()
    if (!release) return
    const position = state.child?.position
    const frames = answer?.frames ?? (position ? [{ name: '', site: mapToSource(this.#vitest, fileId, position) }] : [])
    const logs = answer?.logs ?? state.child?.logs ?? []
    // A reporter may throw, and the thread must be ended all the same.
    try {
      await finishFile(this.#vitest, fileId, { outcomes: watched.outcomes(), suspects, lines, frames, logs })
      bailIfDue(this.#vitest)
    } finally {
      await release()
    }
  }
}

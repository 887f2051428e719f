// Watches all workers and pages from Vitest's process. It names one that has not answered, and in the end ends it.
import type { Vitest } from 'vitest/node'
import type { LimitFacts, ProgressState, TaskOutcome } from '../protocol.js'
import { PREFIX } from '../util/check.js'
import { debug } from '../util/debug.js'
import { brief, errorText, formatLine, plain } from '../util/format.js'
import { bailIfDue, finishFile, titleOf } from '../vitest/host/ended-file.js'
import { mapToSource } from '../vitest/host/source-maps.js'
import type { Answer } from './progress.js'

/** In ms. Silence is counted in these steps, so that a run that is suspended adds none. */
export const STEP = 250
/** In ms after the timeout. By then a thread that is free has sent a heartbeat. */
const NAME_AFTER = 2000
/** In ms. Code that has no timeout, as an import has none, is only named. */
const NAME_UNTIMED_AFTER = 30_000

/** A worker or a page, as it has last told of itself. */
export interface Watched {
  /** The same for as long as it runs one file. */
  key: string
  what: 'worker' | 'page'
  fileId: string
  state: ProgressState
  outcomes(): TaskOutcome[]
  /** Undefined if it does not answer. `'paused'`: a debugger may be holding it. */
  ask(): Promise<Answer | 'paused' | undefined>
  /** How long it has waited for a CPU in the last `ms`, where that is known without asking. */
  cpuWaitIn?(ms: number): number
  /** Once it resolves, no more results come. Call the function that it gives to let the run go on. Undefined if it cannot be ended. */
  stop(): Promise<(() => unknown) | undefined>
}

interface Silence {
  count: number
  ms: number
  importMs: number
  isNamed: boolean
  /** After this much silence it is looked at. */
  nextLook: number
}

type Limit = NonNullable<ProgressState['limit']>

const seconds = (ms: number): string => `${Math.round(ms / 1000)}s`

function describeEnd(
  vitest: Vitest,
  { what, fileId, state: { child } }: Watched,
  limit: LimitFacts,
  ms: number,
  answer: Answer | undefined,
): string[] {
  const frames = answer?.frames ?? []
  const lines = [...new Set(frames.map(({ site }) => formatLine(site)))].join(', called from ')
  const name = frames[0]?.name ? `${brief(frames[0].name)} ` : ''
  const childSite = child?.position && ` at ${formatLine(mapToSource(vitest, fileId, child.position))}`
  return [
    `${limit.subject} timed out in ${limit.timeout}ms, and never gave its thread back, so its ${what} was ended after ${seconds(ms)}.`,
    ...(lines ? [`- It was running ${name}at ${lines}`] : []),
    ...(child ? [`- It was blocked on a child process: ${child.command}${childSite ?? ''}`] : []),
  ]
}

export class Watchdog {
  readonly #vitest: Vitest
  readonly #sources: (() => Watched[])[] = []
  #silences = new Map<string, Silence>()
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
    this.#silences.clear()
  }

  step(): void {
    const before = this.#silences
    this.#silences = new Map()
    for (const watched of this.#sources.flatMap((source) => source())) {
      const { count, stage, limit } = watched.state
      const last = before.get(watched.key)
      const silence = last?.count === count ? last : { count, ms: 0, importMs: 0, isNamed: false, nextLook: 0 }
      this.#silences.set(watched.key, silence)
      if (silence === last) silence.ms += STEP
      silence.importMs = stage === 'import' ? (last?.importMs ?? 0) + STEP : 0
      if (silence.importMs === NAME_UNTIMED_AFTER) {
        this.#say(watched.fileId, `has been importing for ${seconds(NAME_UNTIMED_AFTER)}`)
      }
      if (limit) this.#judge(watched, limit, silence)
      else if (stage === 'tests' && silence.ms === NAME_UNTIMED_AFTER) {
        this.#say(watched.fileId, `has not answered for ${seconds(silence.ms)}, in code that has no timeout`)
      }
    }
  }

  #say(taskId: string, text: string): void {
    const title = titleOf(this.#vitest, taskId)
    if (title) this.#vitest.logger.error(`${PREFIX} ${plain(title)} ${text}.`)
  }

  #judge(watched: Watched, limit: Limit, silence: Silence): void {
    const overdue = silence.ms - Math.max(0, limit.left)
    if (overdue >= NAME_AFTER && !silence.isNamed) {
      silence.isNamed = true
      this.#say(limit.taskId, `has not answered for ${seconds(silence.ms)}`)
    }
    // A thread that is free is silent between two heartbeats.
    const isDue = limit.blockedTimeout > 0 && overdue >= limit.blockedTimeout && silence.ms >= NAME_AFTER
    if (!isDue || silence.ms < silence.nextLook) return
    silence.nextLook = Infinity
    this.#look(watched, limit, silence).catch((error: unknown) =>
      this.#say(limit.taskId, `could not be ended: ${errorText(error)}`),
    )
  }

  async #look(watched: Watched, limit: Limit, silence: Silence): Promise<void> {
    const answer = await watched.ask()
    if (answer === 'paused' || this.#silences.get(watched.key) !== silence) return
    // A thread that cannot be asked may be compiling.
    const left =
      answer?.left ??
      limit.left + (limit.compileTimeout || Infinity) + (watched.cpuWaitIn?.(silence.ms) ?? 0) - silence.ms
    const grace = left + limit.blockedTimeout
    if (grace > 0) {
      silence.nextLook = silence.ms + (answer ? grace : Math.min(grace, limit.blockedTimeout))
      return
    }
    debug(`a ${watched.what} is being ended`, {
      silence: silence.ms,
      left,
      timeout: limit.timeout,
      grace: limit.blockedTimeout,
    })
    const release = await watched.stop()
    if (!release) return
    const lines = describeEnd(this.#vitest, watched, answer?.limit ?? limit, silence.ms, answer)
    // A reporter may throw, and the thread must be ended all the same.
    try {
      await finishFile(this.#vitest, watched.fileId, watched.outcomes(), [answer?.taskId, limit.taskId], lines)
      bailIfDue(this.#vitest)
    } finally {
      await release()
    }
  }
}

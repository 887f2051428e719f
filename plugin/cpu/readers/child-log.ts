// A child's counts vanish with it, and the test's thread may be blocked all that time. So a thread in Vitest's own
// process samples the children, and writes their counts to a file that the worker reads.
import type { Usage } from '../../protocol.js'
import { files } from '../../util/files.js'
import { builtin, MONOTONIC_OFFSET, now } from '../../util/realm.js'
import { close, newestId, openNameless, readOnce, Tail } from './proc.js'

/** A line of the file to which workers add what they want followed. `lastId` is that of the newest process so far. */
export interface FollowRequest {
  pid: number
  thread: string
  lastId: number
  log: string
}

/** A line of a worker's log. Its times are on the system's monotonic clock. */
export interface ChildSample {
  until: number
  usages: Usage[]
}

/** In ms. A sampler that has been silent for this long has stopped. Until then its last sample is merely on its way. */
const SILENCE = 1000

export class ChildLog {
  /** The log is opened before any test runs, so that no test sees a new descriptor appear. */
  readonly #log = openNameless()
  readonly #tail = new Tail(this.#log?.file)
  readonly #appending: number
  #sampledUntil = -Infinity
  #hasAsked = false

  constructor() {
    const { O_APPEND, O_WRONLY } = builtin!('fs').constants
    this.#appending = O_WRONLY | O_APPEND
  }

  /** Asks the sampler to follow whatever the thread starts from now on. */
  follow(requestFile: string, pid: number, thread: string): void {
    if (!this.#log || this.#hasAsked) return
    this.#hasAsked = true
    const request: FollowRequest = { pid, thread, lastId: newestId(readOnce('/proc/loadavg')), log: this.#log.path }
    try {
      const file = files!.openSync(requestFile, this.#appending)
      files!.writeSync(file, `${JSON.stringify(request)}\n`)
      close(file)
    } catch {
      // No sample will come, which `seenUntil` shows.
    }
  }

  get seenUntil(): number {
    return now() - this.#sampledUntil < SILENCE ? Infinity : this.#sampledUntil
  }

  take(): Usage[] {
    if (!this.#hasAsked) return []
    return this.#tail.read<ChildSample>().flatMap(({ until, usages }) => {
      this.#sampledUntil = until + MONOTONIC_OFFSET
      return usages.map((usage) => ({ ...usage, from: usage.from + MONOTONIC_OFFSET, to: usage.to + MONOTONIC_OFFSET }))
    })
  }

  close(): void {
    close(this.#log?.file)
  }
}

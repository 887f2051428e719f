// In a pool of threads, each thread that runs a test file puts its id into a table that they all share.
import { builtin } from '../../util/realm.js'

const KEY = 'vitest-compile-clock.threads'
/** The size of the table, far more than run at once. A thread's place is its `threadId` modulo this. */
const PLACES = 1024
/** The sampler's thread has this place, and runs no file. */
export const SAMPLER_PLACE = PLACES

/** Call it in Vitest's own thread, before it starts any Worker. */
export function shareThreadTable(): Int32Array {
  const table = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT * (PLACES + 1)))
  builtin!('worker_threads').setEnvironmentData(KEY, table)
  return table
}

export class FileThreads {
  readonly #table = (builtin!('worker_threads').getEnvironmentData(KEY) as Int32Array | undefined) ?? new Int32Array()
  readonly #place = builtin!('worker_threads').threadId % PLACES
  readonly #mainThread = String(builtin!('process').pid)

  setOwn(id: number): void {
    this.#table[this.#place] = id
  }

  /** `outside` has the threads that surely do not work for this file: other files', and Vitest's own. */
  others(): { outside: Set<string>; hasOtherFiles: boolean } {
    const files = this.#table.filter((id, place) => id && place !== this.#place && place !== SAMPLER_PLACE)
    const outside = new Set([this.#mainThread, ...[this.#table[SAMPLER_PLACE], ...files].map(String)])
    return { outside, hasOtherFiles: files.length > 0 }
  }
}

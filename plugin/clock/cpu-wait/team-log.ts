// A child's counts vanish with it, and the test's thread may be blocked all that time. So a thread in Vitest's own
// process samples the children, and writes their counts to a file that the worker reads at a verdict.
import { builtin, files, timeOrigin } from '../../platform/realm.js'
import { JSON } from '../../text/builtins.js'
import { close, newestId, readOnce } from './proc.js'
import type { Usage } from './reader.js'

export class TeamLog {
  readonly #path: string
  #readUntil = 0

  /** Making the file asks the sampler to follow whatever the thread starts from now on. */
  constructor(folder: string, pid: number, thread: string) {
    this.#path = `${folder}/${pid}-${thread}-${newestId(readOnce('/proc/loadavg'))}`
    try {
      close(files!.openSync(this.#path, 'w'))
    } catch {
      // The children's waits count as run time then.
    }
  }

  /** The log has a line of JSON for each sample, with times since the Unix epoch. */
  take(): Usage[] {
    const text = this.#readRest()
    const whole = text.slice(0, text.lastIndexOf('\n') + 1)
    this.#readUntil += whole.length
    const usages = whole.split('\n').flatMap((line) => (line ? (JSON.parse(line) as Usage[]) : []))
    return usages.map((usage) => ({ ...usage, from: usage.from - timeOrigin, to: usage.to - timeOrigin }))
  }

  #readRest(): string {
    let file: number | undefined
    try {
      file = files!.openSync(this.#path, 'r')
      const rest = builtin!('buffer').Buffer.alloc(files!.fstatSync(file).size - this.#readUntil)
      return rest.toString('latin1', 0, files!.readSync(file, rest, 0, rest.length, this.#readUntil))
    } catch {
      return ''
    } finally {
      close(file)
    }
  }
}

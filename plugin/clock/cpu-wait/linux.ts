// Linux counts, for each thread, how long it has run and how long it has waited for a core.
import { builtin, files } from '../../platform/realm.js'
import { Number } from '../../text/builtins.js'

/** In ms, since the thread began. */
export interface ThreadTimes {
  cpu: number
  wait: number
}

export interface CpuReader {
  cores: number
  ownsProcess: boolean
  findDriverThreads(): void
  ownThread(): ThreadTimes
  /** The CPU time of all the threads that work for the test. */
  totalCpu(): number
  /** Those of a software GPU driver, by their ids. */
  driverThreads(): Map<string, ThreadTimes>
}

const NO_TIME = { cpu: 0, wait: 0 }

export class ProcReader implements CpuReader {
  readonly cores = builtin!('os').availableParallelism()
  /** In a pool of threads the process's other threads run other files, until the test starts some of its own. */
  ownsProcess = builtin!('worker_threads').isMainThread
  readonly #fs = files!
  readonly #cpuUsage = builtin!('process').cpuUsage.bind(undefined)
  readonly #buffer = builtin!('buffer').Buffer.alloc(128)
  readonly #own = this.#fs.openSync('/proc/thread-self/schedstat', 'r')
  readonly #drivers = new Map<string, number>()
  #beforeDriver: Set<string> | undefined
  #processCpu = { counted: 0, lastRead: 0 }

  /** Undefined outside Linux, and where `/proc` is missing, unreadable or gives zeros. */
  static open(): ProcReader | undefined {
    try {
      const reader = new ProcReader()
      if (reader.ownThread().cpu > 0) return reader
      reader.close()
    } catch {
      // Nothing is excused then.
    }
    return undefined
  }

  ownThread(): ThreadTimes {
    return this.#read(this.#own)
  }

  totalCpu(): number {
    const { user, system } = this.#cpuUsage()
    const [total, cpu] = [(user + system) / 1000, this.#processCpu]
    if (this.ownsProcess) cpu.counted += total - cpu.lastRead
    cpu.lastRead = total
    return cpu.counted
  }

  driverThreads(): Map<string, ThreadTimes> {
    const threads = new Map<string, ThreadTimes>()
    for (const [id, descriptor] of this.#drivers) {
      const times = this.#read(descriptor)
      if (times !== NO_TIME) threads.set(id, times)
      else if (this.#drivers.delete(id)) this.#fs.closeSync(descriptor)
    }
    return threads
  }

  /** The threads that start between the first call and a later one are taken for the driver's. */
  findDriverThreads(): void {
    try {
      const threads = this.#fs.readdirSync('/proc/self/task')
      this.#beforeDriver ??= new Set(threads)
      for (const id of threads.filter((each) => !this.#beforeDriver!.has(each) && !this.#drivers.has(each))) {
        this.#drivers.set(id, this.#fs.openSync(`/proc/self/task/${id}/schedstat`, 'r'))
      }
    } catch {
      // A thread has just ended, so it does not matter.
    }
  }

  close(): void {
    for (const descriptor of [this.#own, ...this.#drivers.values()]) this.#fs.closeSync(descriptor)
  }

  #read(descriptor: number): ThreadTimes {
    try {
      const size = this.#fs.readSync(descriptor, this.#buffer, 0, this.#buffer.length, 0)
      const [cpu, wait] = this.#buffer.toString('latin1', 0, size).split(' ')
      return { cpu: Number(cpu) / 1e6 || 0, wait: Number(wait) / 1e6 || 0 }
    } catch {
      return NO_TIME // the thread has ended
    }
  }
}

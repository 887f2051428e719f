// The reader for Node on Windows and macOS. It sees the test's thread and its Workers, and no other process.
import type { Worker } from 'node:worker_threads'
import { builtin, now } from '../../platform/realm.js'
import { Array } from '../../text/builtins.js'
import { activeTime } from './blocking.js'
import { hadNoIdleCore, MachineEstimate, ThreadEstimate } from './estimate.js'
import type { NodeReader } from './node-reader.js'
import { type Counts, OWN_THREAD, type Period, UNSEEN, type Usage } from './reader.js'

/** In ms. The counts come in ticks, so they say little of a shorter time. */
const GAP = { usual: 15, verdict: 2 }

const inMs = ({ user, system }: NodeJS.CpuUsage): number => (user + system) / 1000

/** Later versions of Node have these. */
type WithThreadCpu = NodeJS.Process & { threadCpuUsage?: () => NodeJS.CpuUsage }
type WithCpu = Worker & { cpuUsage?: () => Promise<NodeJS.CpuUsage> }

export class PortableReader implements NodeReader {
  readonly #cpus = builtin!('os').cpus
  readonly #loop = builtin!('perf_hooks').performance.nodeTiming
  readonly #threadCpu = (builtin!('process') as WithThreadCpu).threadCpuUsage?.bind(undefined)
  /** In a pool of threads the process's other threads run other files. */
  readonly #processCpu = builtin!('worker_threads').isMainThread
    ? builtin!('process').cpuUsage.bind(undefined)
    : undefined
  readonly seesTeam = false
  readonly seesWaits = this.#threadCpu !== undefined
  /** The CPU time of the plugin's own ticks, of which a stretched test has more. It is left out of all counts. */
  #tickCost = 0
  #readAt = now()
  readonly #machine = new MachineEstimate(this.#readAt, this.#cpus())
  readonly #own = new ThreadEstimate(OWN_THREAD, this.#ownTotals(this.#readAt))
  #lastProcessCpu = this.#processCpu ? inMs(this.#processCpu()) : 0
  #machineWasFull = false
  /** Each Worker that has no question outstanding. */
  readonly #workers = new Map<WithCpu, ThreadEstimate>()
  #fromWorkers: Usage[] = []

  read(time: number, verdictOn?: Period): Counts | undefined {
    if (time - this.#readAt < (verdictOn ? GAP.verdict : GAP.usual)) return undefined
    this.#readAt = time
    const machine = this.#machine.next(time, this.#cpus())
    // In a short time no tick at all may have passed.
    if (machine.busy || machine.idle) this.#machineWasFull = hadNoIdleCore(machine)
    const own = this.#own.next(this.#ownTotals(time), this.#machineWasFull)
    const threads = [...this.#fromWorkers.splice(0), ...(own ? [own] : [])]
    if (!this.#processCpu) return { threads, machine: [machine] }

    const processCpu = inMs(this.#processCpu()) - this.#tickCost
    const unseen = threads.reduce((left, { cpu }) => left - cpu, processCpu - this.#lastProcessCpu)
    this.#lastProcessCpu = processCpu
    return {
      threads: [...threads, { from: machine.from, to: time, thread: UNSEEN, cpu: unseen, wait: 0 }],
      machine: [machine],
    }
  }

  tick(advance: () => void): void {
    const before = this.#threadCpu?.()
    advance()
    for (const [worker, estimate] of Array.from(this.#workers)) void this.#ask(worker, estimate)
    if (before) this.#tickCost += inMs(this.#threadCpu!()) - inMs(before)
  }

  followWorker(worker: WithCpu): void {
    if (!worker.cpuUsage) return
    this.#workers.set(worker, new ThreadEstimate(`worker ${worker.threadId}`, { time: now(), active: 0, cpu: 0 }))
  }

  followChildren(): void {}

  adoptNewThreads(): void {}

  close(): void {
    this.#workers.clear()
  }

  #ownTotals(time: number): { time: number; active: number; cpu: number } {
    const active = activeTime(time, this.#loop) - this.#tickCost
    return { time, active, cpu: this.#threadCpu ? inMs(this.#threadCpu()) - this.#tickCost : active }
  }

  async #ask(worker: WithCpu, estimate: ThreadEstimate): Promise<void> {
    this.#workers.delete(worker)
    try {
      const cpu = inMs(await worker.cpuUsage!())
      // A Worker that has no event loop yet is starting up, which is all work.
      const { idle } = worker.performance.eventLoopUtilization()
      const time = now()
      const usage = estimate.next({ time, active: time - estimate.start - idle, cpu }, this.#machineWasFull)
      if (usage) this.#fromWorkers.push(usage)
    } catch {
      // It has not begun to run, or it has ended.
    }
    if (worker.threadId >= 0) this.#workers.set(worker, estimate)
  }
}

// The reader for Node where the system counts no waits. It sees the test's thread and its Workers, and no other
// process.
import type { Worker } from 'node:worker_threads'
import type { Usage } from '../../protocol.js'
import { OWN_THREAD } from '../../timeline/timeline.js'
import { builtin, now } from '../../util/realm.js'
import { type Counts, UNSEEN, workerName } from '../counts.js'
import { hadNoIdleCore, MachineEstimate, ThreadEstimate } from './estimate.js'

/** The shortest time between two readings, in ms. The counts come in ticks, so they say little of a shorter time. */
const GAP = { usual: 15, verdict: 2 }

const inMs = ({ user, system }: NodeJS.CpuUsage): number => (user + system) / 1000

/** Only later versions of Node have `process.threadCpuUsage` and `worker.cpuUsage`. */
type WithThreadCpu = NodeJS.Process & { threadCpuUsage?: () => NodeJS.CpuUsage }
type WithCpu = Worker & { cpuUsage?: () => Promise<NodeJS.CpuUsage> }

export class PortableReader {
  readonly #cpus = builtin!('os').cpus
  readonly #activeTime: () => number
  readonly #threadCpu = (builtin!('process') as WithThreadCpu).threadCpuUsage?.bind(undefined)
  readonly #processCpu = builtin!('process').cpuUsage.bind(undefined)
  readonly childrenSeenUntil = -Infinity
  readonly seesTeam = false
  readonly seesWaits = this.#threadCpu !== undefined
  #readAt = now()
  readonly #machine = new MachineEstimate(this.#readAt, this.#cpus())
  readonly #own: ThreadEstimate
  #lastProcessCpu = inMs(this.#processCpu())
  #active: number
  #machineWasFull = false
  /** The Workers that are followed. One is taken out while its `cpuUsage()` is pending. */
  readonly #workers = new Map<WithCpu, ThreadEstimate>()
  #fromWorkers: Usage[] = []

  /** `activeTime` gives a running total of the ms in which the thread had work to do. */
  constructor(activeTime: () => number) {
    this.#activeTime = activeTime
    this.#active = activeTime()
    this.#own = new ThreadEstimate(OWN_THREAD, this.#ownTotals(this.#readAt))
  }

  read(forVerdict: boolean): Counts | undefined {
    const time = now()
    if (time - this.#readAt < (forVerdict ? GAP.verdict : GAP.usual)) return undefined
    const active = this.#activeTime()
    const occupied = [{ from: this.#readAt, to: time, ms: active - this.#active }]
    this.#active = active
    this.#readAt = time
    for (const [worker, estimate] of Array.from(this.#workers)) void this.#ask(worker, estimate)
    const machine = this.#machine.next(time, this.#cpus())
    // In a short time no tick at all may have passed.
    if (machine.busy || machine.idle) this.#machineWasFull = hadNoIdleCore(machine)
    const own = this.#own.next(this.#ownTotals(time), this.#machineWasFull)
    const threads = [...this.#fromWorkers.splice(0), ...(own ? [own] : [])]

    const processCpu = inMs(this.#processCpu())
    const unseen = threads.reduce((left, { cpu }) => left - cpu, processCpu - this.#lastProcessCpu)
    this.#lastProcessCpu = processCpu
    return {
      occupied,
      threads: [
        ...threads,
        { from: machine.from, to: time, thread: UNSEEN, cpu: unseen, wait: 0, worksFor: 'unknown' },
      ],
      machine: [machine],
    }
  }

  followWorker(worker: WithCpu): void {
    if (!worker.cpuUsage) return
    this.#workers.set(worker, new ThreadEstimate(workerName(worker.threadId), { time: now(), active: 0, cpu: 0 }))
  }

  followChildren(): void {}

  setRunning(): void {}

  close(): void {
    this.#workers.clear()
  }

  #ownTotals(time: number): { time: number; active: number; cpu: number } {
    const active = this.#activeTime()
    return { time, active, cpu: this.#threadCpu ? inMs(this.#threadCpu()) : active }
  }

  async #ask(worker: WithCpu, estimate: ThreadEstimate): Promise<void> {
    this.#workers.delete(worker)
    try {
      const cpu = inMs(await worker.cpuUsage!())
      // A Worker that has no event loop yet is starting up, which is all work.
      const { idle } = worker.performance.eventLoopUtilization()
      const time = now()
      const usage = estimate.next({ time, active: time - estimate.start - idle, cpu }, this.#machineWasFull)
      if (usage) this.#fromWorkers.push({ ...usage, helper: usage.thread })
    } catch {
      // The Worker has not begun to run, or has ended.
    }
    if (worker.threadId >= 0) this.#workers.set(worker, estimate)
  }
}

// Linux counts, for each thread, how long it has run and how long it has waited for a core. This reader takes those
// counts from `/proc` (`proc.ts`) for the threads of its own process, leaves out those of other test files
// (`file-threads.ts`), and adds the counts of child processes (`child-log.ts`). Other systems use `portable.ts`, which
// estimates the wait (`estimate.ts`).
import type { Worker } from 'node:worker_threads'
import type { CpuSettings, Period, Usage } from '../../protocol.js'
import { OWN_THREAD } from '../../timeline/timeline.js'
import { builtin, now } from '../../util/realm.js'
import { type Counts, UNSEEN, usageOf, workerName } from '../counts.js'
import { ChildLog } from './child-log.js'
import { FileThreads } from './file-threads.js'
import {
  close,
  machineTimes,
  type MachineTimes,
  open,
  ownThreadId,
  readOnce,
  reread,
  startOf,
  threadIds,
  type ThreadTimes,
  threadTimes,
} from './proc.js'

/** The shortest time between two readings, in ms, so that quick tests share one. */
const SHORTEST_GAP = { usual: 4, verdict: 1 }
/** Readings that no verdict needs take at most this share of the time. */
const MOST_COST = 0.015

export class LinuxReader {
  readonly seesWaits = true
  readonly seesTeam = true
  readonly #settings: CpuSettings
  readonly #activeTime: () => number
  readonly #pid = builtin!('process').pid
  readonly #cpuUsage = builtin!('process').cpuUsage.bind(undefined)
  /** In a pool of threads, the process has other files' threads and Vitest's own. */
  readonly #fileThreads = builtin!('worker_threads').isMainThread ? undefined : new FileThreads()
  readonly #ownId = ownThreadId()
  readonly #ownFile = open('/proc/thread-self/schedstat')
  readonly #machineFile = open('/proc/stat')
  /** The name of each Worker, by the system's id of its thread. */
  readonly #workers = new Map<string, string>()
  #others = this.#readOthers()
  readonly #children = new ChildLog()
  #own = threadTimes(reread(this.#ownFile))
  #machine: MachineTimes | undefined
  #processCpu = this.#readProcessCpu()
  #readAt = now()
  #active: number
  /** The CPU ms that the last reading took. */
  #lastCost = 0

  /** `activeTime` gives a running total of the ms in which the thread had work to do. */
  constructor(settings: CpuSettings, activeTime: () => number) {
    this.#settings = settings
    this.#activeTime = activeTime
    this.#active = activeTime()
    this.#machine = machineTimes(reread(this.#machineFile), settings.allowedCores)
  }

  /** False where `/proc` is missing, unreadable or gives zeros. */
  get works(): boolean {
    return Boolean(this.#own?.cpu && this.#machine)
  }

  get childrenSeenUntil(): number {
    return this.#children.seenUntil
  }

  read(forVerdict: boolean): Counts | undefined {
    const period = { from: this.#readAt, to: now() }
    const gap = forVerdict ? SHORTEST_GAP.verdict : Math.max(SHORTEST_GAP.usual, this.#lastCost / MOST_COST)
    if (period.to - period.from < gap) return undefined
    const cpuBefore = this.#readProcessCpu()
    const before = this.#machine!
    const machine = machineTimes(reread(this.#machineFile), this.#settings.allowedCores) ?? before
    const activeBefore = this.#active
    const own = this.#readOwn(period, machine.steal - before.steal)
    const threads = [...this.#children.take(), own, ...this.#readRest(period, own.cpu)]
    // The cost is measured in CPU time, as wall time would include this thread's own wait for a core.
    this.#lastCost = Math.min(this.#readProcessCpu() - cpuBefore, now() - period.to)
    this.#machine = machine
    this.#readAt = period.to
    const occupied = [{ ...period, ms: this.#active - activeBefore }]
    return {
      occupied,
      threads,
      machine: [{ ...period, busy: machine.busy - before.busy, idle: machine.idle - before.idle }],
    }
  }

  followChildren(): void {
    const { requestFile } = this.#settings
    if (requestFile) this.#children.follow(requestFile, this.#pid, this.#ownId)
  }

  /** Finds the Worker's thread. Node announces a Worker as soon as its thread exists, so that is the newest thread. */
  followWorker({ threadId }: Worker): void {
    const unknown = threadIds(this.#pid).filter((id) => id !== this.#ownId && !this.#workers.has(id))
    const byAge = unknown.map((id) => ({ id, start: startOf(this.#pid, id) }))
    const newest = byAge.toSorted((a, b) => a.start - b.start || Number(a.id) - Number(b.id)).at(-1)
    if (newest) this.#workers.set(newest.id, workerName(threadId))
    this.followChildren()
  }

  setRunning(isRunning: boolean): void {
    this.#fileThreads?.setOwn(isRunning ? Number(this.#ownId) : 0)
  }

  close(): void {
    close(this.#ownFile)
    close(this.#machineFile)
    this.#children.close()
  }

  #readProcessCpu(): number {
    const { user, system } = this.#cpuUsage()
    return (user + system) / 1000
  }

  #readOthers(): Map<string, ThreadTimes> {
    const others = new Map<string, ThreadTimes>()
    for (const id of threadIds(this.#pid)) {
      const times = id === this.#ownId ? undefined : threadTimes(readOnce(`/proc/${this.#pid}/task/${id}/schedstat`))
      if (times) others.set(id, times)
    }
    return others
  }

  #readOwn(period: Period, steal: number): Usage {
    const before = this.#own!
    const own = threadTimes(reread(this.#ownFile)) ?? before
    const active = this.#activeTime()
    const { cpu, wait } = usageOf(OWN_THREAD, period, own, before)
    // Linux counts no wait while a virtual machine's host has the core, so that is estimated.
    const stalled = Math.max(0, Math.min(steal, active - this.#active - cpu - wait))
    this.#own = own
    this.#active = active
    return usageOf(OWN_THREAD, period, { cpu, wait: wait + stalled })
  }

  #readRest(period: Period, ownCpu: number): Usage[] {
    const [before, processCpuBefore] = [this.#others, this.#processCpu]
    this.#others = this.#readOthers()
    this.#processCpu = this.#readProcessCpu()
    const { outside, hasOtherFiles } = this.#fileThreads?.others() ?? {}
    const describe = (id: string): Pick<Usage, 'helper' | 'worksFor'> => {
      if (this.#workers.has(id) || !hasOtherFiles) return { helper: this.#workers.get(id) }
      return { worksFor: this.#settings.commonThreads.includes(id) ? 'several files' : 'unknown' }
    }

    const usages: Usage[] = []
    let unseen = this.#processCpu - processCpuBefore - ownCpu
    for (const [id, times] of this.#others) {
      const usage = usageOf(id, period, times, before.get(id))
      unseen -= usage.cpu
      // A thread that has just been given a core shows its wait, and no CPU time yet.
      if ((usage.cpu || usage.wait) && !outside?.has(id)) usages.push({ ...usage, ...describe(id) })
    }

    // A thread's counts vanish with it. Its last piece of work is taken to have been slowed as much as the rest was.
    const ended = [...before].filter(([id, { cpu }]) => cpu && !this.#others.has(id))
    const [thread = UNSEEN, times] = ended.toSorted(([, a], [, b]) => b.cpu - a.cpu)[0] ?? []
    const wait = times ? Math.min((unseen * times.wait) / times.cpu, period.to - period.from - unseen) : 0
    usages.push({ ...period, thread, cpu: unseen, wait: Math.max(0, wait), ...describe(thread) })
    for (const [id] of ended) this.#workers.delete(id)
    return usages
  }
}

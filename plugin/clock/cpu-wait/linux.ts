// Linux counts, for each thread, how long it has run and how long it has waited for a core.
import { builtin, now } from '../../platform/realm.js'
import type { CpuSettings } from '../../protocol.js'
import { Array, Math } from '../../text/builtins.js'
import { activeTime } from './blocking.js'
import type { NodeReader } from './node-reader.js'
import {
  close,
  type MachineTimes,
  machineTimes,
  open,
  readOnce,
  reread,
  threadIds,
  type ThreadTimes,
  threadTimes,
} from './proc.js'
import { type Counts, OWN_THREAD, type Period, UNSEEN, type Usage, usageOf } from './reader.js'
import { TeamLog } from './team-log.js'

/** In ms. Quick tests share a reading. */
const SHORTEST_GAP = 4
/** Readings that no verdict needs take at most this share of the time. */
const MOST_COST = 0.015
const NEVER_RAN: ThreadTimes = { cpu: 0, wait: 0, turns: 0 }

/** A thread's counts vanish with it. Its last piece of work is taken to have been slowed as much as the rest was. */
function unseenUsage(period: Period, cpu: number, ended: [id: string, times: ThreadTimes][]): Usage {
  const [thread, times] = ended.toSorted(([, a], [, b]) => b.cpu - a.cpu)[0] ?? []
  if (!thread || !times?.cpu) return { ...period, thread: UNSEEN, cpu, wait: 0 }
  const wait = Math.min((cpu * times.wait) / times.cpu, period.to - period.from - cpu)
  return { ...period, thread, cpu, wait: Math.max(0, wait) }
}

export class LinuxReader implements NodeReader {
  readonly seesWaits = true
  readonly seesTeam = true
  readonly #settings: CpuSettings
  readonly #pid = builtin!('process').pid
  readonly #cpuUsage = builtin!('process').cpuUsage.bind(undefined)
  readonly #loop = builtin!('perf_hooks').performance.nodeTiming
  /** In a pool of threads, most of the process's other threads run other files. */
  readonly #ownsProcess = builtin!('worker_threads').isMainThread
  readonly #ownId = this.#ownsProcess ? String(this.#pid) : (readOnce('/proc/thread-self/stat')?.split(' ')[0] ?? '')
  readonly #ownFile = open('/proc/thread-self/schedstat')
  readonly #machineFile = open('/proc/stat')
  #helpers = new Map<string, ThreadTimes>()
  #strangers = new Set<string>()
  #children: TeamLog | undefined
  #own = threadTimes(reread(this.#ownFile))
  #machine: MachineTimes | undefined = machineTimes(reread(this.#machineFile))
  #processCpu = this.#readProcessCpu()
  #readAt = now()
  #active = activeTime(this.#readAt, this.#loop)
  #loops = this.#countLoops()
  /** The CPU ms that the last reading took. */
  #lastCost: number
  #isTick = false

  constructor(settings: CpuSettings) {
    this.#settings = settings
    const ids = threadIds(this.#pid).filter((id) => id !== this.#ownId)
    for (const id of ids) {
      if (this.#ownsProcess || settings.commonThreads.includes(id)) {
        this.#helpers.set(id, this.#timesOf(id) ?? NEVER_RAN)
      } else this.#strangers.add(id)
    }
    this.#lastCost = Math.min(this.#readProcessCpu() - this.#processCpu, now() - this.#readAt)
  }

  /** False where `/proc` is missing, unreadable or gives zeros. */
  get works(): boolean {
    return Boolean(this.#own?.cpu && this.#machine)
  }

  read(time: number, verdictOn?: Period): Counts | undefined {
    if (time - this.#readAt < (verdictOn ? 1 : Math.max(SHORTEST_GAP, this.#lastCost / MOST_COST))) {
      return verdictOn && { threads: this.#children?.take() ?? [], machine: [] }
    }
    const period = { from: this.#readAt, to: time }
    const before = this.#machine!
    const machine = machineTimes(reread(this.#machineFile)) ?? before
    const own = this.#readOwn(period, machine.steal - before.steal)
    const cpuBefore = this.#cpuUsage()
    // A stretched test is read more often, and that work is not the test's.
    const threads = [{ ...own, cpu: Math.max(0, own.cpu - this.#lastCost) }, ...this.#readHelpers(period, own.cpu)]
    // By CPU time, as the wall's would count this thread's own wait.
    const { user, system } = this.#cpuUsage(cpuBefore)
    this.#lastCost = Math.min((user + system) / 1000, now() - time)
    this.#machine = machine
    this.#readAt = time
    return {
      threads: verdictOn && this.#children ? [...this.#children.take(), ...threads] : threads,
      machine: [{ ...period, busy: machine.busy - before.busy, idle: machine.idle - before.idle }],
    }
  }

  tick(advance: () => void): void {
    this.#isTick = true
    advance()
    this.#isTick = false
  }

  followChildren(): void {
    const { logFolder } = this.#settings
    if (logFolder) this.#children ??= new TeamLog(logFolder, this.#pid, this.#ownId)
  }

  followWorker(): void {
    this.adoptNewThreads(1)
    this.followChildren()
  }

  adoptNewThreads(most = Infinity): void {
    if (this.#ownsProcess) return
    const isNew = (id: string): boolean => id !== this.#ownId && !this.#helpers.has(id) && !this.#strangers.has(id)
    for (const id of threadIds(this.#pid).filter(isNew).slice(-most)) this.#helpers.set(id, NEVER_RAN)
  }

  close(): void {
    close(this.#ownFile)
    close(this.#machineFile)
  }

  #timesOf(id: string): ThreadTimes | undefined {
    return threadTimes(readOnce(`/proc/${this.#pid}/task/${id}/schedstat`))
  }

  #countLoops(): number {
    return this.#loop.uvMetricsInfo?.loopCount ?? 0
  }

  #readProcessCpu(): number {
    const { user, system } = this.#cpuUsage()
    return (user + system) / 1000
  }

  #readOwn(period: Period, steal: number): Usage {
    const before = this.#own!
    const own = threadTimes(reread(this.#ownFile)) ?? before
    const active = activeTime(period.to, this.#loop)
    const cpu = own.cpu - before.cpu
    // If only the plugin's own timer has woken the thread, the test was not waiting for it.
    const wait = this.#isTick && own.turns - before.turns <= 1 ? 0 : own.wait - before.wait
    // Linux counts no wait while a virtual machine's host has the core, so that is estimated.
    const stalled = Math.max(0, Math.min(steal, active - this.#active - cpu - wait))
    this.#own = own
    this.#active = active
    const loopsBefore = this.#loops
    this.#loops = this.#countLoops()
    return { ...usageOf(OWN_THREAD, period, cpu, wait + stalled), loops: this.#loops - loopsBefore }
  }

  #readHelpers(period: Period, ownCpu: number): Usage[] {
    const processCpu = this.#readProcessCpu()
    let unseen = processCpu - this.#processCpu - ownCpu
    this.#processCpu = processCpu

    const usages: Usage[] = []
    const helpers = new Map<string, ThreadTimes>()
    const strangers = new Set<string>()
    for (const id of threadIds(this.#pid)) {
      const before = this.#helpers.get(id) ?? (this.#ownsProcess && id !== this.#ownId ? NEVER_RAN : undefined)
      const times = before && this.#timesOf(id)
      if (times) helpers.set(id, times)
      else strangers.add(id)
      // A thread that has just been given a core shows its wait, and no CPU time yet.
      if (!times || (times.cpu === before.cpu && times.wait === before.wait)) continue
      usages.push(usageOf(id, period, times.cpu - before.cpu, times.wait - before.wait))
      unseen -= times.cpu - before.cpu
    }
    const ended = Array.from(this.#helpers).filter(([id]) => !helpers.has(id))
    this.#helpers = helpers
    this.#strangers = strangers
    return this.#ownsProcess ? [...usages, unseenUsage(period, unseen, ended)] : usages
  }
}

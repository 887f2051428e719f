// Follows the processes that one process starts, theirs, and all their threads.
import {
  close,
  open,
  processTimes,
  readOnce,
  reread,
  type ThreadTimes,
  threadTimes,
  TICK,
} from '../../clock/cpu-wait/proc.js'
import { type Period, UNSEEN, type Usage, usageOf } from '../../clock/cpu-wait/reader.js'

export type ProcessUsage = Usage & { pid: number }

/** A thread or process that has just started. */
export interface Newcomer {
  id: number
  pid: number
  parent: number
}

/** On a machine that starts more threads than this between two looks, the earlier ones are missed. */
const MOST_NEW = 5000

/** Not every kernel lists a process's children, but ids are handed out in order. */
export function newcomersBetween(last: number, newest: number): Newcomer[] {
  const found: Newcomer[] = []
  const first = Math.max(newest < last ? 1 : last + 1, newest - MOST_NEW)
  for (let id = first; id <= newest; id++) {
    const [, pid, parent] = /^Tgid:\s(\d+)[^]*?^PPid:\s(\d+)/m.exec(readOnce(`/proc/${id}/status`) ?? '') ?? []
    if (pid) found.push({ id, pid: Number(pid), parent: Number(parent) })
  }
  return found
}

interface Thread {
  pid: number
  file: number | undefined
  text: string
  times: ThreadTimes
}

export class Family {
  readonly #root: number
  readonly #isOwnChild: (pid: number) => boolean
  /** Each process's `stat` file. */
  readonly #processes = new Map<number, number | undefined>()
  readonly #threads = new Map<number, Thread>()
  readonly #rootFile: number | undefined
  #totalCpu: number
  /** A process's total comes in ticks, and lags behind its threads' counts. This is what it still has to make up. */
  #lag = 0
  #hasNews = false

  constructor(root: number, isOwnChild: (pid: number) => boolean) {
    this.#root = root
    this.#isOwnChild = isOwnChild
    this.#rootFile = open(`/proc/${root}/stat`)
    this.#totalCpu = this.#readTotalCpu()
  }

  welcome(newcomers: Newcomer[]): void {
    this.#hasNews ||= newcomers.length > 0
    for (const { id, pid, parent } of newcomers) {
      const isChild = id === pid && (parent === this.#root ? this.#isOwnChild(pid) : this.#processes.has(parent))
      if (isChild && !this.#processes.has(pid)) this.#processes.set(pid, open(`/proc/${pid}/stat`))
      if (this.#processes.has(pid)) this.addThread(pid, id)
    }
  }

  /** Its counts start from 0, or from what `text` says. */
  addThread(pid: number, id: number, text = '0 0 0'): void {
    if (this.#threads.has(id)) return
    this.#threads.set(id, { pid, file: open(`/proc/${pid}/task/${id}/schedstat`), text, times: threadTimes(text)! })
  }

  /** A process may live and die between two samples. With `withUnseen`, at least its CPU time is counted. */
  sample(period: Period, withUnseen: boolean): ProcessUsage[] {
    const usages: ProcessUsage[] = []
    for (const [id, thread] of this.#threads) {
      const text = reread(thread.file)
      if (text === thread.text) continue
      const times = threadTimes(text)
      if (times) {
        const usage = usageOf(String(id), period, times.cpu - thread.times.cpu, times.wait - thread.times.wait)
        usages.push({ ...usage, pid: thread.pid })
        Object.assign(thread, { text, times })
      } else {
        close(thread.file)
        this.#threads.delete(id)
      }
    }
    if (!this.#processes.size && !this.#hasNews) return usages

    this.#hasNews = false
    const totalCpu = this.#readTotalCpu()
    const unseen = usages.reduce(
      (left, { pid, cpu }) => left - (pid === this.#root ? 0 : cpu),
      totalCpu - this.#totalCpu - this.#lag,
    )
    this.#lag = Math.min(Math.max(0, -unseen), 2 * TICK * (this.#processes.size + 1))
    this.#totalCpu = totalCpu
    return withUnseen && unseen > 0
      ? [...usages, { ...period, thread: UNSEEN, pid: this.#root, cpu: unseen, wait: 0 }]
      : usages
  }

  close(): void {
    for (const { file } of this.#threads.values()) close(file)
    for (const file of [this.#rootFile, ...this.#processes.values()]) close(file)
  }

  /** A process that has ended adds its time to its parent's. */
  #readTotalCpu(): number {
    let total = 0
    for (const [pid, file] of this.#processes) {
      const times = processTimes(reread(file))
      if (times) total += times.own + times.reaped
      else {
        close(file)
        this.#processes.delete(pid)
      }
    }
    return total + (processTimes(reread(this.#rootFile))?.reaped ?? 0)
  }
}

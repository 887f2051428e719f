// Follows the processes that one process starts, theirs, and all their threads. It keeps no file open, since a test may
// start hundreds, and the descriptors would be those of Vitest's process.
import type { Period, Usage } from '../../protocol.js'
import { childName, UNSEEN, usageOf } from '../counts.js'
import { processTimes, readOnce, statFields, type ThreadTimes, threadTimes, TICK } from '../readers/proc.js'

export type ProcessUsage = Usage & { pid: number }

/** A thread or process that has just started. */
export interface Newcomer {
  id: number
  pid: number
  parent: number
  /** The process has outlived the one that started it, so there is no telling whose it is. */
  isOrphan: boolean
}

/** On a machine that starts more threads than this between two looks, the earlier ones are missed. */
const MOST_NEW = 5000

const sessionOf = (pid: string): string | undefined => statFields(readOnce(`/proc/${pid}/stat`))[4]

/**
 * Linux hands an orphan to process 1, or to a supervisor in another session. A detached child is in another session
 * too, but leads it. In a container process 1 may be Vitest itself, whose forks are no orphans.
 */
function isOrphan(pid: string, parent: string): boolean {
  const session = sessionOf(pid)
  if (parent === '1') return process.pid !== 1 || !isVitestsWorker(Number(pid))
  return session !== pid && session !== sessionOf(parent)
}

export function isVitestsWorker(pid: number): boolean {
  return /vitest.dist.workers/.test(readOnce(`/proc/${pid}/cmdline`) ?? '')
}

/**
 * The threads and processes whose ids come after `last`, up to `newest`. Not every kernel lists a process's children,
 * but all hand out ids in order.
 */
export function newcomersBetween(last: number, newest: number): Newcomer[] {
  const found: Newcomer[] = []
  const first = Math.max(newest < last ? 1 : last + 1, newest - MOST_NEW)
  for (let id = first; id <= newest; id++) {
    const [, pid, parent] = /^Tgid:\s(\d+)[^]*?^PPid:\s(\d+)/m.exec(readOnce(`/proc/${id}/status`) ?? '') ?? []
    if (pid) {
      found.push({
        id,
        pid: Number(pid),
        parent: Number(parent),
        isOrphan: Number(pid) === id && isOrphan(pid, parent!),
      })
    }
  }
  return found
}

/** A process of the family. `helper` names the root's child that it descends from, and an orphan has none. */
interface Member {
  helper: string | undefined
}

interface Thread {
  pid: number
  marks: Pick<Usage, 'helper' | 'worksFor'>
  text: string
  times: ThreadTimes
}

export class Family {
  readonly #root: number
  readonly #isOwnChild: (pid: number) => boolean
  readonly #processes = new Map<number, Member>()
  readonly #threads = new Map<number, Thread>()
  #totalCpu: number
  /** The CPU ms by which the processes' totals, which come in ticks, lag behind their threads' counts. */
  #lag = 0
  #hasNews = false

  constructor(root: number, isOwnChild: (pid: number) => boolean) {
    this.#root = root
    this.#isOwnChild = isOwnChild
    this.#totalCpu = this.#readTotalCpu()
  }

  addMembers(newcomers: Newcomer[]): void {
    this.#hasNews ||= newcomers.length > 0
    for (const newcomer of newcomers) {
      const { id, pid } = newcomer
      if (id === pid && !this.#processes.has(pid)) this.#admit(newcomer)
      const member = this.#processes.get(pid)
      if (member) this.#addThread(pid, id, member.helper ? { helper: member.helper } : { worksFor: 'unknown' })
    }
  }

  /** Follows a thread of the root process itself, whose counts start from now. */
  addOwnThread(id: number): void {
    this.#addThread(this.#root, id, {}, readOnce(`/proc/${this.#root}/task/${id}/schedstat`))
  }

  #admit({ pid, parent, isOrphan: hasNoParent }: Newcomer): void {
    const isChild = parent === this.#root && this.#isOwnChild(pid)
    if (!isChild && !hasNoParent && !this.#processes.has(parent)) return
    const helper = isChild ? childName(pid) : this.#processes.get(parent)?.helper
    this.#processes.set(pid, { helper })
  }

  #addThread(pid: number, id: number, marks: Thread['marks'], text = '0 0 0'): void {
    if (this.#threads.has(id)) return
    this.#threads.set(id, { pid, marks, text, times: threadTimes(text)! })
  }

  /**
   * The usage of each thread since the last sample. A process may live and die between two samples, and then only its
   * CPU time is counted.
   */
  sample(period: Period): ProcessUsage[] {
    const usages: ProcessUsage[] = []
    for (const [id, thread] of this.#threads) {
      const text = readOnce(`/proc/${thread.pid}/task/${id}/schedstat`)
      if (text === thread.text) continue
      const times = threadTimes(text)
      if (times) {
        const usage = usageOf(String(id), period, times, thread.times)
        usages.push({ ...usage, ...thread.marks, pid: thread.pid })
        Object.assign(thread, { text, times })
      } else this.#threads.delete(id)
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
    return unseen > 0
      ? [
          ...usages,
          { ...period, thread: `${UNSEEN} child`, pid: this.#root, cpu: unseen, wait: 0, worksFor: 'unknown' },
        ]
      : usages
  }

  /** The family's CPU time so far. Linux adds the time of a process that has ended to its parent's. */
  #readTotalCpu(): number {
    let total = 0
    for (const pid of this.#processes.keys()) {
      const times = processTimes(readOnce(`/proc/${pid}/stat`))
      if (times) total += times.own + times.reaped
      else this.#processes.delete(pid)
    }
    return total + (processTimes(readOnce(`/proc/${this.#root}/stat`))?.reaped ?? 0)
  }
}

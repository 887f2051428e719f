// What a system says of a test's team: its own thread, and every thread and process that works for it.
import type { MachineUsage, Period, Usage } from '../protocol.js'

/** For `ms` of the period, the test's thread had work to do. */
export interface Occupied extends Period {
  ms: number
  /** In a page: the part of that in which it had a core. */
  cpu?: number
}

export interface Counts {
  occupied: Occupied[]
  threads: Usage[]
  machine: MachineUsage[]
}

export const OWN_THREAD = 'own'
/** Stands for CPU time that was used in threads that were not read. */
export const UNSEEN = 'unseen'

export const workerName = (threadId: number | string): string => `worker ${threadId}`
export const childName = (pid: number | string | undefined): string => `child ${pid}`

export interface CpuReader {
  /** False if it can tell only how busy the machine is. */
  readonly seesWaits: boolean
  /** False if it misses the waits of other processes. */
  readonly seesTeam: boolean
  /** The counts since its last answer. It may put them off while they are too costly, but not for a verdict. */
  read(forVerdict: boolean): Counts | undefined
  /** Where a verdict's reading would block the thread: gets the same counts without that. */
  fetch?(): Promise<unknown>
}

/** A wait is counted only once it is over, so it may have begun before the last reading. */
export function usageOf(thread: string, { from, to }: Period, cpu: number, wait: number): Usage {
  return { thread, from: Math.min(from, to - cpu - wait), to, cpu, wait }
}

/** Some 10 MB. A verdict on a stretch that is older than what is kept gets less excuse. */
const MOST_KEPT = 100_000
/** In ms. Periods arrive in the order of their ends, give or take this much. */
const DISORDER = 2000

/** The latest periods of some sort. */
export class History<T extends Period> {
  readonly #items: T[] = []
  /** Nothing that ended after this has been dropped. */
  keptSince = -Infinity

  add(item: T): void {
    if (this.#items.push(item) > MOST_KEPT) this.keptSince = this.#items.splice(0, MOST_KEPT / 2).at(-1)!.to + DISORDER
  }

  since(time: number): T[] {
    const recent = this.#items.slice(this.#items.findLastIndex(({ to }) => to < time - DISORDER) + 1)
    return recent.filter(({ to }) => to > time)
  }

  clear(): void {
    this.#items.length = 0
  }
}

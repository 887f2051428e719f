// What a system says of a test's team: its own thread, and every thread and process that works for it.
import type { MachineUsage, Period, Usage } from '../protocol.js'
import type { Occupied } from '../timeline/timeline.js'
import type { ThreadTimes } from './readers/proc.js'

export interface Counts {
  occupied: Occupied[]
  threads: Usage[]
  machine: MachineUsage[]
}

/** Stands for CPU time that was used in threads that were not read. */
export const UNSEEN = 'unseen'

export const workerName = (threadId: number | string): string => `worker ${threadId}`
export const childName = (pid: number | string | undefined): string => `child ${pid}`

export interface CpuReader {
  /** False if the reader can tell only how busy the machine is. */
  readonly seesWaits: boolean
  /** False if the reader misses the waits of other processes. */
  readonly seesTeam: boolean
  /** The time up to which the reader has the counts of child processes, if it reads those separately. */
  readonly childrenSeenUntil?: number
  /** The counts since the last answer. Undefined if it is too soon for new ones; a verdict gets them sooner. */
  read(forVerdict: boolean): Counts | undefined
  /** For a reader whose `read(true)` blocks the thread, as a page's does: gets the same counts without blocking. */
  fetch?(): Promise<unknown>
}

/**
 * What a thread has used between two readings of its running totals. The system counts a wait only once it is over, so
 * the usage may start before the first reading.
 */
export function usageOf(thread: string, { from, to }: Period, after: ThreadTimes, before = { cpu: 0, wait: 0 }): Usage {
  const [cpu, wait] = [after.cpu - before.cpu, after.wait - before.wait]
  return { thread, from: Math.min(from, to - cpu - wait), to, cpu, wait }
}

// What a system says of a test's team: its own thread, and every thread and process that works for it.
import { Math } from '../../text/builtins.js'

export interface Period {
  from: number
  to: number
}

/** The ms for which one thread ran, and waited for a core. An estimate may be under 0, and evens out over time. */
export interface Usage extends Period {
  thread: string
  cpu: number
  wait: number
  /** The thread serves other pages too. */
  shared?: boolean
  /** It is beside the main thread of Vitest's process, and mostly collects garbage there. */
  helpsVitest?: boolean
  /** A page's requests pass through its process. */
  relays?: boolean
  /** How often its event loop has turned. */
  loops?: number
  /** It sleeps in long pieces while it is free, so its waits are those of its work and not of many wake-ups. */
  sleepsSoundly?: boolean
  /** The part of `wait` in which the test's own thread had work beside a compile. The account fills it in. */
  besideCompile?: number
}

/** In ms, added up over all cores. */
export interface MachineUsage extends Period {
  busy: number
  idle: number
}

export interface Counts {
  threads: Usage[]
  machine: MachineUsage[]
}

export const OWN_THREAD = 'own'
/** Stands for CPU time that the team has used in threads that were not read. */
export const UNSEEN = 'unseen'
/** Stands for the test's thread while it polls a driver. That uses a core for as long as the driver takes, and is no work. */
export const POLL = 'poll'
/** Stands for a page's blocking request for its counts. */
export const REQUEST = 'request'

export interface CpuReader {
  /** False if it can tell only how busy the machine is. */
  readonly seesWaits: boolean
  /** False if it misses the waits of other processes. */
  readonly seesTeam: boolean
  /** The counts since its last answer. It may put them off while they are too costly, but not for a verdict. */
  read(time: number, verdictOn?: Period): Counts | undefined
}

/** A wait is counted only once it is over, so it may have begun before the last reading. */
export function usageOf(thread: string, { from, to }: Period, cpu: number, wait: number): Usage {
  return { thread, from: Math.min(from, to - cpu - wait), to, cpu, wait }
}

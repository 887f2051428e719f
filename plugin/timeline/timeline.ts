// The timeline is where time is recorded. The ledger, the CPU readers and the watchers of waits append to it, and
// `split.ts` and `readings.ts` judge it with pure functions. It is plain data, so a verdict can be saved and replayed.
import type { MachineUsage, Period, Usage } from '../protocol.js'
import { firstIndexWhere } from '../util/numbers.js'
import { createTrack, type Track } from './track.js'

/** The `thread` of a `Usage` that is the test's own. */
export const OWN_THREAD = 'own'

/** For `ms` of the period, the test's thread had work to do. */
export interface Occupied extends Period {
  ms: number
  /** In a page: the part of those ms in which the thread had a core. */
  cpu?: number
}

/** A period in which the code under test may have been waiting for something. */
export interface Wait extends Period {
  /** What the code waited for, in the words of a message, such as "a timer". */
  on: string
  /** The Worker or child that the code waited for. A wait for anything else takes as long on any machine. */
  helper?: string
}

export interface Timeline {
  /** The time in which any span was open, with the ms that were credited for it. */
  compile: Track
  /** Compile time by kind of span. Unlike `compile`, these tracks include late evidence. */
  byKind: Record<string, Track>
  /** The time in which a span held the thread, and so stalled every test. */
  blocking: Track
  /** The time in which the thread was free beside a background span, and no span held it. */
  free: Track
  /** Compile time that was learnt of only after it had passed. It never overlaps `compile`. */
  late: Track
  /** The part of `late` that held the thread. */
  lateBlocking: Track
  /** The time in which the plugin inspected a test that had timed out. It is neither compile time nor run time. */
  paused: Track
  /** The run time in which code waited for GPU work. */
  gpuWait: Track
  /** When a GPU was last used. */
  gpuUsedAt: number
  cpu: CpuRecord
}

/** The counts that tell a busy machine from a slow test, for one test file. Samples are ordered by their ends. */
export interface CpuRecord {
  /** May be a fraction, under a container's quota. */
  cores: number
  threads: Usage[]
  machine: MachineUsage[]
  occupied: Occupied[]
  /** The time in which a page had asked for an action or for GPU work. */
  requests: Track
  /** The time in which a child process ran. The children's counts have been read up to `childrenSeenUntil`. */
  children: Track
  childrenSeenUntil: number
  /** What the code may have waited for. Waits are recorded only in a file that has a budget or a baseline. */
  waits: Wait[]
  /** How often the code read a clock between two of `WaitLog`'s checkpoints, from its first read to its last. */
  clockReads: (Period & { count: number })[]
}

export function createTimeline(): Timeline {
  const lists = { threads: [], machine: [], occupied: [], waits: [], clockReads: [] }
  return {
    compile: createTrack(),
    byKind: Object.create(null) as Record<string, Track>,
    blocking: createTrack(),
    free: createTrack(),
    late: createTrack(),
    lateBlocking: createTrack(),
    paused: createTrack(),
    gpuWait: createTrack(),
    gpuUsedAt: 0,
    cpu: { cores: 1, ...lists, requests: createTrack(), children: createTrack(), childrenSeenUntil: 0 },
  }
}

/** This many samples take about 10 MB. A verdict on a period that is older than what is kept gets less excuse. */
const MOST_SAMPLES = 100_000
/** In ms. Samples arrive in the order of their ends, give or take this much. */
const DISORDER = 2000

/**
 * Appends a sample to a list, and drops the list's older half once it is full. In that case it returns the time up to
 * which samples may be missing.
 */
export function addSample<T extends Period>(samples: T[], sample: T): number | undefined {
  if (samples.push(sample) <= MOST_SAMPLES) return undefined
  return samples.splice(0, MOST_SAMPLES / 2).at(-1)!.to + DISORDER
}

export function samplesIn<T extends Period>(samples: T[], period: Period): T[] {
  const first = firstIndexWhere(samples.length, (index) => samples[index]!.to >= period.from - DISORDER)
  return samples.slice(first).filter(({ from, to }) => to > period.from && from < period.to)
}

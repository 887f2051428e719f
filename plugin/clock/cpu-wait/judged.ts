import type { WaitedSplit } from '../../protocol.js'
import { Math } from '../../text/builtins.js'

/** Less than this is an idle machine's noise: in ms, and as a share of the run time. */
const LEAST = { ms: 10, share: 0.05 }

/** A shorter run time can have no wait that counts. */
export const SHORTEST_WITH_WAIT = LEAST.ms

export function significantWait(wait: number, run: number): number {
  return wait >= LEAST.ms && wait >= LEAST.share * run ? Math.min(wait, run) : 0
}

/** The time that timeouts and budgets judge. */
export function judgedTime({ run, cpuWait = 0 }: WaitedSplit, excuseCpuWait: boolean | undefined): number {
  return excuseCpuWait ? run - cpuWait : run
}

/** The wait for the GPU, less its share of the wait for a CPU. */
export function judgedGpuWait({ run, cpuWait = 0, gpuWait = 0 }: WaitedSplit): number {
  return run && (gpuWait * (run - cpuWait)) / run
}

import type { WaitedSplit } from '../protocol.js'

/** The run time by the lenient reading. */
export function lessCpuWait({ run, cpuWait = 0 }: WaitedSplit): number {
  return run - cpuWait
}

/** The wait for the GPU, less its share of the wait for a CPU. */
export function gpuWaitLessCpuWait({ run, cpuWait = 0, gpuWait = 0 }: WaitedSplit): number {
  return run && (gpuWait * (run - cpuWait)) / run
}

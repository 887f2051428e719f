// Starts and stops the sampler's thread, of which a run has one.
import { availableParallelism } from 'node:os'
import { Worker } from 'node:worker_threads'
import type { Vitest } from 'vitest/node'
import { readOnce, threadIds, threadTimes } from '../../clock/cpu-wait/proc.js'
import type { CpuSettings } from '../../protocol.js'
import { makeScratchFolder } from '../scratch.js'
import { countCores } from './cores.js'
import type { SamplerData } from './sampler-thread.js'

export interface Sampler {
  settings: CpuSettings
  /** Absent where there are no counts to sample. */
  thread?: Worker
}

/** The project's own tests set this on `globalThis`, to hold the estimate against Linux's counts. */
const FORCE_ESTIMATE = Symbol.for('vitest-compile-clock.estimate')

const samplers = new WeakMap<object, Sampler>()

function start(vitest: Vitest, dist: string): Sampler {
  // By the platform, because Wine shows the host's /proc to Windows programs.
  if (process.platform !== 'linux' || FORCE_ESTIMATE in globalThis) {
    return { settings: { reader: 'estimate', cores: availableParallelism(), commonThreads: [] } }
  }
  const commonThreads = threadIds(process.pid).filter((id) => id !== String(process.pid))
  const settings: CpuSettings = { reader: 'linux', cores: countCores(), commonThreads }
  if (!threadTimes(readOnce('/proc/self/schedstat'))?.cpu) return { settings }
  const logFolder = makeScratchFolder(vitest, () => thread.terminate())
  if (!logFolder) return { settings }
  const workerData: SamplerData = { logFolder, commonThreads }
  const thread = new Worker(`${dist}sampler.js`, { workerData, execArgv: [], env: {} })
  // Without the sampler, what it would have seen is run time.
  thread.on('error', () => {}).unref()
  return { settings: { ...settings, logFolder }, thread }
}

export function samplerOf(vitest: Vitest, dist: string): Sampler {
  if (!samplers.has(vitest.config)) samplers.set(vitest.config, start(vitest, dist))
  return samplers.get(vitest.config)!
}

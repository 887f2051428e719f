// Starts and stops the sampler's thread, of which a run has one.
import { mkdtempSync, rmSync } from 'node:fs'
import { availableParallelism, tmpdir } from 'node:os'
import { join } from 'node:path'
import { Worker } from 'node:worker_threads'
import type { Vitest } from 'vitest/node'
import { readOnce, threadIds, threadTimes } from '../../clock/cpu-wait/proc.js'
import type { CpuSettings } from '../../protocol.js'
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
  try {
    const logFolder = mkdtempSync(join(tmpdir(), 'compile-clock-cpu-'))
    const removeLogs = (): void => rmSync(logFolder, { recursive: true, force: true })
    const workerData: SamplerData = { logFolder, commonThreads }
    process.once('exit', removeLogs)
    const thread = new Worker(`${dist}sampler.js`, { workerData, execArgv: [], env: {} })
    // Without the sampler, what it would have seen is run time.
    thread.on('error', () => {}).unref()
    vitest.onClose(async () => {
      await thread.terminate()
      process.off('exit', removeLogs)
      removeLogs()
    })
    return { settings: { ...settings, logFolder }, thread }
  } catch {
    return { settings }
  }
}

export function samplerOf(vitest: Vitest, dist: string): Sampler {
  if (!samplers.has(vitest.config)) samplers.set(vitest.config, start(vitest, dist))
  return samplers.get(vitest.config)!
}

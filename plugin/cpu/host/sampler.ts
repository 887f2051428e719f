// Starts and stops the sampler's thread, of which a run has one.
import { readFileSync, readlinkSync } from 'node:fs'
import { availableParallelism } from 'node:os'
import { Worker } from 'node:worker_threads'
import type { Vitest } from 'vitest/node'
import type { CpuSettings } from '../../protocol.js'
import { PREFIX } from '../../text/check.js'
import { errorText } from '../../text/format.js'
import { shareThreadTable } from '../readers/file-threads.js'
import { close, openNameless, readOnce, threadIds, threadTimes } from '../readers/proc.js'
import { countCores } from './cores.js'
import type { SamplerData } from './sampler-thread.js'

export interface Sampler {
  settings: CpuSettings
  /** Absent where there are no counts to sample. */
  thread?: Worker
}

/** The project's own tests set this on `globalThis`, to hold the estimate against Linux's counts. */
const FORCE_ESTIMATE = Symbol.for('vitest-compile-clock.estimate')

/** Wine shows the host's `/proc` to Windows programs, gVisor has no `schedstat`, and a PID namespace may have the outer one. */
function hasCounts(): boolean {
  return (
    process.platform === 'linux' &&
    Boolean(threadTimes(readOnce('/proc/self/schedstat'))?.cpu) &&
    readlinkSync('/proc/self') === String(process.pid)
  )
}

export function startSampler(vitest: Vitest, dist: string): Sampler {
  if (!hasCounts() || FORCE_ESTIMATE in globalThis) {
    return { settings: { reader: 'estimate', cores: availableParallelism(), commonThreads: [] } }
  }
  const commonThreads = threadIds(process.pid).filter((id) => id !== String(process.pid))
  const requests = openNameless()
  const workerData: SamplerData = { requestFile: requests?.path, commonThreads, threadTable: shareThreadTable() }
  // As text, because under Yarn PnP the file lies in an archive that only this thread can read.
  const thread = new Worker(readFileSync(`${dist}sampler.cjs`, 'utf8'), {
    eval: true,
    workerData,
    execArgv: [],
    env: {},
  })
  thread.on('error', (error) =>
    vitest.logger.warn(
      `${PREFIX} Its CPU sampler has stopped: ${errorText(error)}. A busy machine is not excused in a page, or while a child process runs.`,
    ),
  )
  thread.unref()
  vitest.onClose(async () => {
    await thread.terminate()
    close(requests?.file)
  })
  return { settings: { reader: 'linux', cores: countCores(), commonThreads, requestFile: requests?.path }, thread }
}

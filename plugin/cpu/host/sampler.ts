// Starts and stops the sampler's thread, of which a run has one.
import { readFileSync, readlinkSync } from 'node:fs'
import { availableParallelism } from 'node:os'
import { dirname } from 'node:path/posix'
import { Worker } from 'node:worker_threads'
import type { Vitest } from 'vitest/node'
import type { CpuSettings } from '../../protocol.js'
import { PREFIX } from '../../util/check.js'
import { errorText } from '../../util/format.js'
import { onceClosed } from '../../vitest/host/closing.js'
import { openSharedFile } from '../../vitest/host/shared-file.js'
import { shareThreadTable } from '../readers/file-threads.js'
import { readOnce, threadIds, threadTimes } from '../readers/proc.js'
import type { SamplerData } from './sampler-thread.js'

export interface Sampler {
  settings: CpuSettings
  /** Absent where there are no counts to sample. */
  thread?: Worker
}

/** The project's own tests set this on `globalThis`, to hold the estimate against Linux's counts. */
const FORCE_ESTIMATE = Symbol.for('vitest-compile-clock.estimate')

/**
 * Whether `/proc` has usable counts. Wine shows the host's `/proc` to Windows programs, gVisor has no `schedstat`, and
 * a PID namespace may have the outer namespace's `/proc`.
 */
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
  const requests = openSharedFile(vitest, true)
  const allowedCores = listAllowedCores()
  const workerData: SamplerData = {
    requestFile: requests?.path,
    commonThreads,
    allowedCores,
    threadTable: shareThreadTable(),
  }
  // The script is passed as text, because under Yarn PnP the file lies in an archive that only this thread can read.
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
  onceClosed(vitest, () => thread.terminate())
  return {
    settings: { reader: 'linux', cores: countCores(), allowedCores, commonThreads, requestFile: requests?.path },
    thread,
  }
}

type Read = (path: string) => string | undefined

/** The cores of this process's cpuset and affinity, which Linux lists as "0-3,8". */
export function listAllowedCores(read: Read = readOnce): number[] | undefined {
  const ranges = /^Cpus_allowed_list:\s*(\S+)/m.exec(read('/proc/self/status') ?? '')?.[1]?.split(',')
  return ranges?.flatMap((range) => {
    const [first = 0, last = first] = range.split('-').map(Number)
    return Array.from({ length: last - first + 1 }, (_, at) => first + at)
  })
}

function quotaIn(folder: string, read: Read): number {
  const [quota, period] = read(`/sys/fs/cgroup${folder}/cpu.max`)?.split(' ') ?? [
    read(`/sys/fs/cgroup/cpu${folder}/cpu.cfs_quota_us`),
    read(`/sys/fs/cgroup/cpu${folder}/cpu.cfs_period_us`),
  ]
  const cores = Number(quota) / Number(period)
  return cores > 0 ? cores : Infinity
}

/** The cores that this process may use. A container's CPU quota counts as that many, and may be a fraction. */
export function countCores(read: Read = readOnce, available = availableParallelism()): number {
  const groups = read('/proc/self/cgroup') ?? ''
  const own = (/^\d+:(?:\w+,)*cpu(?:,\w+)*:(\/.*)/m.exec(groups) ?? /^0::(\/.*)/m.exec(groups))?.[1] ?? '/'
  let quota = quotaIn('', read)
  for (let folder = own; folder !== '/'; folder = dirname(folder)) quota = Math.min(quota, quotaIn(folder, read))
  // In `availableParallelism`, newer versions of Node round the quota down, and older ones ignore it.
  return quota < available + 1 ? quota : available
}

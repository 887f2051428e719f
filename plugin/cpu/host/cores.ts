import { availableParallelism } from 'node:os'
import { dirname } from 'node:path/posix'
import { readOnce } from '../readers/proc.js'

type Read = (path: string) => string | undefined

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
  // Newer versions of Node round the quota down, and older ones pass over it.
  return quota < available + 1 ? quota : available
}

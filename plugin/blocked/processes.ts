// Finds and ends the processes that a blocked worker has started.
import { spawnSync } from 'node:child_process'
import { readdirSync } from 'node:fs'
import { readOnce } from '../cpu/readers/proc.js'

/** The id of each process, with that of its parent. On Windows only those that started after `since` are listed. */
function listProcesses(since = 0): [pid: number, parent: number][] {
  if (process.platform === 'linux') {
    const parentOf = (pid: string): number => Number(/^PPid:\s(\d+)/m.exec(readOnce(`/proc/${pid}/status`) ?? '')?.[1])
    return readdirSync('/proc')
      .filter(Number)
      .map((pid) => [Number(pid), parentOf(pid)])
  }
  const isNew = `([DateTimeOffset]$_.CreationDate).ToUnixTimeMilliseconds() -ge ${since}`
  const script = `Get-CimInstance Win32_Process | ? { $_.CreationDate -and ${isNew} } | % { "$($_.ProcessId) $($_.ParentProcessId)" }`
  const { stdout, pid: own } =
    process.platform === 'win32'
      ? spawnSync('powershell', ['-NoProfile', '-Command', script], { encoding: 'utf8' })
      : spawnSync('ps', ['-A', '-o', 'pid=,ppid='], { encoding: 'utf8' })
  const rows = Array.from((stdout ?? '').matchAll(/(\d+) +(\d+)/g), ([, pid, parent]): [number, number] => [
    Number(pid),
    Number(parent),
  ])
  return rows.filter(([pid]) => pid !== own)
}

export function killWithDescendants(root: number): void {
  const all = process.platform === 'win32' ? [] : listProcesses()
  const family = [root]
  for (const member of family) family.push(...all.filter(([, parent]) => parent === member).map(([pid]) => pid))
  if (process.platform === 'win32') spawnSync('taskkill', ['/T', '/F', '/PID', String(root)])
  for (const pid of family) {
    try {
      process.kill(pid, 'SIGKILL')
    } catch {
      // The process has ended by itself.
    }
  }
}

const ownChildren = (since?: number): number[] =>
  listProcesses(since).flatMap(([pid, parent]) => (parent === process.pid ? [pid] : []))

/**
 * The function returned lists the children that this process has started from now on. So it leaves out esbuild's
 * service, which Vite 7 starts as it loads the config. Listing processes takes Windows a second, so there their age is
 * used.
 */
export function followNewChildren(): () => number[] {
  const since = Date.now()
  const earlier = process.platform === 'win32' ? [] : ownChildren()
  return () => ownChildren(since).filter((pid) => !earlier.includes(pid))
}

/**
 * The children that one thread of this process has started. Where the system does not say, and the thread is blocked on
 * a child, that child is known only if `candidates` lists exactly one.
 */
export function childrenOfThread(
  thread: string | undefined,
  candidates: () => number[],
  isBlockedOnChild: boolean,
): number[] {
  const listed = thread ? readOnce(`/proc/self/task/${thread}/children`) : undefined
  if (listed !== undefined) return listed.split(' ').filter(Number).map(Number)
  const others = isBlockedOnChild ? candidates() : []
  return others.length === 1 ? others : []
}

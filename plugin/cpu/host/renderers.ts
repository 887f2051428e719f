// Tells which process renders which page.
import { processTimes, readOnce, TICK } from '../readers/proc.js'
import { readMetrics, type Send } from '../../vitest/devtools.js'

const MOST_TRIES = 20
const cpuOf = (pid: number): number => processTimes(readOnce(`/proc/${pid}/stat`))?.own ?? NaN

export function isRenderer(pid: number): boolean {
  // Those of Chromium, Firefox and WebKit.
  return /--type=renderer|-isForBrowser|WebProcess/.test(readOnce(`/proc/${pid}/cmdline`) ?? '')
}

/** Chromium does not give a page's process id, but it does give that process's CPU time. */
export async function findRenderer(send: Send, renderers: () => Promise<number[]>): Promise<number | undefined> {
  let candidates: number[] = []
  for (let tries = 0; tries < MOST_TRIES; tries++) {
    if (!candidates.length) candidates = await renderers()
    const before = candidates.map(cpuOf)
    const metrics = await readMetrics(send)
    if (!metrics) return undefined
    const { ProcessTime: cpu } = metrics
    candidates = candidates.filter((pid, at) => before[at]! - TICK <= cpu && cpu <= cpuOf(pid) + 2 * TICK)
    if (candidates.length === 1 && tries > 0) return candidates[0]
    if (candidates.length !== 1) await new Promise((resolve) => setTimeout(resolve, 50).unref())
  }
  return undefined
}

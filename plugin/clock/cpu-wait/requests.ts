// A page's request for its counts makes the browser's threads and Vitest's work and wait. Neither must be spread
// over the test before it or the one after it.
import { Math } from '../../text/builtins.js'
import { OWN_THREAD, type Period, REQUEST, type Usage } from './reader.js'

/** In ms. A request takes no more of a thread's CPU time, so anything beyond it was the test's. */
const MOST_WORK = 5

/** A Worker or a kernel goes on during a request, so only the threads that it passes through have worked for it. */
function workFor(overlap: number, { thread, relays, cpu, from, to }: Usage): number {
  return relays || thread === OWN_THREAD ? Math.min(MOST_WORK, (cpu * overlap) / (to - from)) : 0
}

/** The part of `usage` that lies outside `request`. For all that is known, the thread waited throughout the request. */
export function apartFrom(request: Period, usage: Usage): Usage[] {
  const overlap = Math.min(usage.to, request.to) - Math.max(usage.from, request.from)
  if (overlap <= 0) return [usage]
  const isBefore = request.from - usage.from > usage.to - request.to
  const { from, to } = isBefore ? { from: usage.from, to: request.from } : { from: request.to, to: usage.to }
  if (to <= from) return []
  // The page's own thread sleeps until the answer is there.
  const wait = isBefore && usage.thread === OWN_THREAD ? usage.wait : Math.max(0, usage.wait - overlap)
  const cpu = usage.cpu - workFor(overlap, usage)
  return [{ ...usage, from, to, wait: Math.min(wait, to - from), cpu: Math.min(cpu, to - from) }]
}

/** On an idle machine the request would have taken next to no time. */
export function usageOfRequest(request: Period): Usage {
  return { ...request, thread: REQUEST, cpu: 0, wait: request.to - request.from }
}

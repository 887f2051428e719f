// A page's request for its counts makes the browser's threads and Vitest's wait. Those waits must not be spread over
// the test before it or the one after it.
import { Math } from '../../text/builtins.js'
import { OWN_THREAD, type Period, REQUEST, type Usage } from './reader.js'

/** The part of `usage` that lies outside `request`. For all that is known, the thread waited throughout the request. */
export function apartFrom(request: Period, usage: Usage): Usage[] {
  const overlap = Math.min(usage.to, request.to) - Math.max(usage.from, request.from)
  if (overlap <= 0) return [usage]
  const isBefore = request.from - usage.from > usage.to - request.to
  const { from, to } = isBefore ? { from: usage.from, to: request.from } : { from: request.to, to: usage.to }
  if (to <= from) return []
  // The page's own thread sleeps until the answer is there.
  const wait = isBefore && usage.thread === OWN_THREAD ? usage.wait : Math.max(0, usage.wait - overlap)
  return [{ ...usage, from, to, wait: Math.min(wait, to - from), cpu: Math.min(usage.cpu, to - from) }]
}

/** On an idle machine the request would have taken next to no time. */
export function usageOfRequest(request: Period): Usage {
  return { ...request, thread: REQUEST, cpu: 0, wait: request.to - request.from }
}

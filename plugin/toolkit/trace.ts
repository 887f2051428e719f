import { check } from '../util/check.js'
import { errorText, formatSite } from '../util/format.js'
import { now } from '../util/realm.js'
import type { Span } from './shared.js'

/** An event in the Trace Event format: `X` is a slice, `M` names a track. `ts` and `dur` are in µs. */
export interface TraceEvent {
  name: string
  ph: 'X' | 'M'
  pid: number
  tid: number
  cat?: string
  ts?: number
  dur?: number
  args?: Record<string, unknown>
}

export interface ChromeTrace {
  traceEvents: TraceEvent[]
}

export interface Slice {
  name: string
  category: string
  /** In ms. */
  start: number
  end: number
  id?: number
  parentId?: number
  args: Record<string, unknown>
}

interface Placed {
  lane: number
  end: number
  /** The end of the last slice that was placed directly under this one. */
  childEnd: number
}

const micros = (ms: number): number => Math.round(ms * 1000)

/**
 * Slices on one thread must nest, and a viewer takes nesting to mean "called by". So a slice goes under its parent
 * where it fits there, and otherwise on the first lane that is empty. Lanes are thread ids from `firstTid` on.
 */
export function layOut(slices: Slice[], pid: number, firstTid: number): { events: TraceEvent[]; lanes: number } {
  const placed = new Map<number | undefined, Placed>()
  const timed = slices.map((slice) => ({ slice, ts: micros(slice.start), end: micros(slice.end), ownsLane: -1 }))
  const order = timed.toSorted((a, b) => a.ts - b.ts || b.end - a.end || (a.slice.id ?? 0) - (b.slice.id ?? 0))
  const lastToEndFirst = timed.toSorted((a, b) => b.end - a.end)
  const taken = new Uint8Array(slices.length)
  let lowestEmpty = 0
  let lanes = 0

  const events = order.map((entry): TraceEvent => {
    const { slice, ts, end } = entry
    while (lastToEndFirst.length && lastToEndFirst.at(-1)!.end <= ts) {
      const { ownsLane } = lastToEndFirst.pop()!
      if (ownsLane < 0) continue
      taken[ownsLane] = 0
      lowestEmpty = Math.min(lowestEmpty, ownsLane)
    }
    const parent = slice.parentId === undefined ? undefined : placed.get(slice.parentId)
    const fits = parent && parent.end > ts && end <= parent.end && parent.childEnd <= ts
    const lane = fits ? parent.lane : (lowestEmpty = taken.indexOf(0, lowestEmpty))
    if (fits) parent.childEnd = end
    else if (end > ts) taken[(entry.ownsLane = lane)] = 1
    lanes = Math.max(lanes, lane + 1)
    placed.set(slice.id, { lane, end, childEnd: ts })
    const { name, category: cat, args } = slice
    return { name, cat, ph: 'X', ts, dur: end - ts, pid, tid: firstTid + lane, args }
  })
  return { events, lanes }
}

/** `data` may be anything, and a trace must survive JSON.stringify. */
function asJson(data: unknown): unknown {
  try {
    return JSON.parse(JSON.stringify(data))
  } catch {
    return undefined
  }
}

/** Turns spans into a trace for Perfetto or chrome://tracing. A span that is still open ends now. */
export function toChromeTrace(spans: readonly Span[]): ChromeTrace {
  check('The argument of toChromeTrace()', spans, {
    allows: Array.isArray,
    wanted: 'an array of spans, as recordCompiles() gives',
  })
  const slices = spans.map(({ id, parentId, kind, label, start, end, site, fingerprint, data, error }): Slice => {
    const args = {
      site: site && formatSite(site),
      fingerprint,
      data: data === undefined ? undefined : asJson(data),
      error: error === undefined ? undefined : errorText(error),
    }
    return { id, parentId, name: label, category: kind, start, end: end ?? Math.max(start, now()), args }
  })
  return { traceEvents: layOut(slices, 1, 1).events }
}

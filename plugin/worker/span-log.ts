import type { CallSite } from '../clock/call-site.js'
import type { LiveSpan } from '../clock/span.js'
import { roundMs } from '../clock/text.js'
import { errorText } from '../clock/trace.js'
import type { OmittedSpans, Site, SpanRecord, TaskDetail } from '../protocol.js'

/** A task keeps its first spans, and the costliest of the rest. The others are added up by label. */
const FIRST = 150
const COSTLIEST = 50
const OMITTED_LABELS = 50
const TEXT_LENGTH = 500

interface Kept {
  record: SpanRecord
  callSite: CallSite | undefined
}

const cut = (text: string): string => (text.length > TEXT_LENGTH ? `${text.slice(0, TEXT_LENGTH)}…` : text)

function keep(span: LiveSpan, ms: number, time: number): Kept {
  const { id, parentId, kind, label, start, end = time, counted, fingerprint, first, owner, error } = span
  const record: SpanRecord = { id, kind, label: cut(label), start, end, ms, counted }
  if (parentId !== undefined) record.parentId = parentId
  if (fingerprint) record.fingerprint = fingerprint
  if (first) record.recompile = true
  if (owner?.shared) record.shared = true
  if (span.open) record.open = true
  if (error !== undefined) record.error = cut(errorText(error))
  return { record, callSite: span.callSite?.release() }
}

/** One task's spans for the reports, in bounded memory. */
export class SpanLog {
  savedFromTimeout: number | undefined
  readonly #first: Kept[] = []
  /** Cheapest first. */
  readonly #costliest: Kept[] = []
  readonly #omitted = new Map<string, OmittedSpans>()

  /** `time` is the end of a span that is still open. */
  add(span: LiveSpan, ms: number, time: number): void {
    if (this.#first.length < FIRST) return void this.#first.push(keep(span, ms, time))
    if (this.#costliest.length === COSTLIEST) {
      if (ms <= this.#costliest[0]!.record.ms) {
        return this.#omit(span.kind, span.label, Boolean(span.first), span.counted, ms)
      }
      const { record } = this.#costliest.shift()!
      this.#omit(record.kind, record.label, Boolean(record.recompile), record.counted, record.ms)
    }
    const above = this.#costliest.findIndex(({ record }) => record.ms > ms)
    this.#costliest.splice(above < 0 ? COSTLIEST : above, 0, keep(span, ms, time))
  }

  /** Times count from `origin`. */
  toDetail(origin: number, relative: (site: Site) => Site): TaskDetail {
    const spans = [...this.#first, ...this.#costliest].map(({ record, callSite }): SpanRecord => {
      const site = callSite?.site
      const times = { start: roundMs(record.start - origin), end: roundMs(record.end - origin), ms: roundMs(record.ms) }
      return { ...record, ...times, ...(site && { site: relative(site) }) }
    })
    return {
      spans: spans.toSorted((a, b) => a.id - b.id),
      omitted: Array.from(this.#omitted.values(), (group) => ({ ...group, ms: roundMs(group.ms) })),
      ...(this.savedFromTimeout !== undefined && { savedFromTimeout: this.savedFromTimeout }),
    }
  }

  #omit(kind: string, label: string, recompile: boolean, counted: boolean, ms: number): void {
    const rest = `${Number(recompile)}${kind}`
    const own = `${rest}\0${label}`
    const key = this.#omitted.size < OMITTED_LABELS || this.#omitted.has(own) ? own : rest
    let group = this.#omitted.get(key)
    if (!group) {
      group = {
        kind,
        ...(key === own && { label: cut(label) }),
        ...(recompile && { recompile }),
        spans: 0,
        count: 0,
        ms: 0,
      }
      this.#omitted.set(key, group)
    }
    group.spans++
    group.count += Number(counted)
    group.ms += ms
  }
}

import { isAsserted } from '../clock/kinds.js'
import { isCounted, isRecompile, type SpanSnapshot } from '../clock/span.js'
import type { OmittedSpans, SpanRecord, Tally, TaskDetail } from '../protocol.js'
import type { CallSite } from '../util/call-site.js'
import { errorText, relativeSite, roundMs } from '../util/format.js'
import { inNode } from '../util/place.js'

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

function keep(span: SpanSnapshot, time: number): Kept {
  const {
    id,
    parentId,
    kind,
    label,
    start,
    end = time,
    ms,
    stepOf,
    fingerprint = stepOf?.fingerprint,
    first,
    owner,
    error,
  } = span
  const record: SpanRecord = { id, kind, label: cut(label), start, end, ms, counted: isCounted(span) }
  if (parentId !== undefined) record.parentId = parentId
  if (fingerprint) record.fingerprint = fingerprint
  if (span.ignored) record.ignored = true
  if (first) record.recompile = true
  if (owner?.shared) record.shared = true
  if (span.end === undefined) record.open = true
  if (error !== undefined) record.error = cut(errorText(error))
  return { record, callSite: span.callSite?.release() }
}

/** One task's spans for the reports, in bounded memory. */
export class SpanLog {
  saved: Pick<TaskDetail, 'savedFromTimeout' | 'savedFromLoad' | 'failedBusy' | 'slowestHook'> = {}
  warnings: string[] = []
  /** One tally for each attempt. */
  readonly #tallies: Tally[] = [{ compiles: 0, recompiles: 0, ms: 0 }]
  readonly #first: Kept[] = []
  /** The costliest of the later spans, sorted with the cheapest first. */
  readonly #costliest: Kept[] = []
  readonly #omitted = new Map<string, { group: OmittedSpans; callSite: CallSite | undefined }>()
  readonly #bySite: boolean

  /** With `bySite`, the spans that are left out are grouped by site too, which costs a read of each one's stack. */
  constructor(bySite = false) {
    this.#bySite = bySite
  }

  startAttempt(): void {
    this.saved = {}
    this.warnings = []
    this.#tallies.push({ compiles: 0, recompiles: 0, ms: 0 })
  }

  /** `time` is the end of a span that is still open. */
  add(span: SpanSnapshot, time: number): void {
    const { ms } = span
    if (isAsserted(span)) {
      const tally = this.#tallies.at(-1)!
      tally.compiles += Number(isCounted(span))
      tally.recompiles += Number(isRecompile(span))
      tally.ms += ms
      if (span.inWorker || (!inNode && span.late)) tally.tracedMs = (tally.tracedMs ?? 0) + ms
    }
    if (this.#first.length < FIRST) this.#first.push(keep(span, time))
    else this.#keepIfCostly(span, time)
  }

  #keepIfCostly(span: SpanSnapshot, time: number): void {
    const { ms } = span
    if (this.#costliest.length === COSTLIEST) {
      if (ms <= this.#costliest[0]!.record.ms) {
        const { kind, label, first, ignored, callSite } = span
        const flags = { recompile: first && (true as const), ignored: ignored || undefined }
        return this.#omit({ kind, label, ms, counted: isCounted(span), ...flags }, callSite)
      }
      const { record, callSite } = this.#costliest.shift()!
      this.#omit(record, callSite)
    }
    const above = this.#costliest.findIndex(({ record }) => record.ms > ms)
    this.#costliest.splice(above < 0 ? COSTLIEST : above, 0, keep(span, time))
  }

  /** Times count from `origin`, and paths from `root`. */
  toDetail(origin: number, root: string): TaskDetail {
    const spans = [...this.#first, ...this.#costliest].map(({ record, callSite }): SpanRecord => {
      const [site, testSite] = [callSite?.site, callSite?.testSite]
      const times = { start: roundMs(record.start - origin), end: roundMs(record.end - origin), ms: roundMs(record.ms) }
      return {
        ...record,
        ...times,
        ...(site && { site: relativeSite(root, site) }),
        ...(testSite && { testSite: relativeSite(root, testSite) }),
      }
    })
    const most = (key: keyof Tally): number =>
      roundMs(this.#tallies.reduce((top, tally) => Math.max(top, tally[key] ?? 0), 0))
    return {
      spans: spans.toSorted((a, b) => a.id - b.id),
      omitted: Array.from(this.#omitted.values(), ({ group, callSite }) => ({
        ...group,
        ms: roundMs(group.ms),
        ...(callSite?.site && { site: relativeSite(root, callSite.site) }),
      })),
      ...this.saved,
      ...(this.warnings.length > 0 && { warnings: this.warnings }),
      tally: {
        compiles: most('compiles'),
        recompiles: most('recompiles'),
        ms: most('ms'),
        tracedMs: most('tracedMs') || undefined,
      },
    }
  }

  #omit(span: Pick<SpanRecord, 'kind' | 'label' | 'recompile' | 'ignored' | 'counted' | 'ms'>, from?: CallSite): void {
    const { kind, label, recompile, ignored, counted, ms } = span
    const callSite = this.#bySite ? from : undefined
    const rest = `${recompile} ${ignored} ${kind}`
    const own = `${rest}\0${label}\0${callSite?.key}`
    const key = this.#omitted.size < OMITTED_LABELS || this.#omitted.has(own) ? own : rest
    if (!this.#omitted.has(key)) {
      const names = {
        kind,
        ...(key === own && { label: cut(label) }),
        ...(recompile && { recompile }),
        ...(ignored && { ignored }),
      }
      this.#omitted.set(key, {
        group: { ...names, spans: 0, count: 0, ms: 0 },
        callSite: key === own ? callSite : undefined,
      })
    }
    const { group } = this.#omitted.get(key)!
    group.spans++
    group.count += Number(counted)
    group.ms += ms
  }
}

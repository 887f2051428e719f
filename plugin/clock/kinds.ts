// The rules that depend on a span's kind. A kind that is not listed counts, and every assertion sees it.
import type { SpanFacts } from './span.js'

interface KindRules {
  /** Assertions see a span of this kind only if they name the kind. */
  onlyByName?: true
  /** Such a span adds nothing to the count, and no compile budget is charged for it or for what compiles inside it. */
  warmsUp?: true
  /** Node or Vitest make such spans in any run, so one that has no count is not worth a mention. */
  routine?: true
  /** A GPU's driver does the work, and may put it off until the first use. */
  onGpu?: true
}

const KINDS = new Map<string, KindRules>([
  ['webgpu', { onGpu: true }],
  ['webgl', { onGpu: true }],
  ['wasm', { routine: true }],
  ['transform', { onlyByName: true, routine: true }],
  ['import', { routine: true }],
  ['js', { routine: true }],
  ['warmup', { onlyByName: true, warmsUp: true }],
])

export function rulesOf(kind: string): KindRules {
  return KINDS.get(kind) ?? {}
}

/** Whether an assertion on compiles sees `span`, given the `kind` that it names. */
export function isAsserted(span: SpanFacts, kind?: string): boolean {
  return (
    !span.ignored && (kind === undefined ? !(span.onlyByName ?? rulesOf(span.kind).onlyByName) : span.kind === kind)
  )
}

/** Whether an assertion that names no kind sees what the source of this name compiles. */
export const isAssertedByDefault = (kind: string): boolean => kind === 'wasm' || rulesOf(kind).onGpu === true

export function isChargedToCompileBudget(span: SpanFacts): boolean {
  return isAsserted(span) && !span.warm && !span.inWorker
}

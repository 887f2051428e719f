// The bus as users see it.
import type { Site, Split } from '../protocol.js'
import { bus } from './bus.js'
import { check, checkOptions, FUNCTION, isThenable, PREFIX, show, STRING } from './check.js'
import { markGpuWork, settleCompiles } from './gpu-work.js'
import { type Handle, handle } from './handle.js'
import { Gauge } from './ledger.js'
import { mayBelongTo } from './owner.js'
import type { LiveSpan } from './span.js'

/** One compile, or one step of it. Times are in ms on the clock of `performance.now()`. */
export interface Span {
  id: number
  parentId?: number
  kind: string
  label: string
  start: number
  /** Absent while the span is open. */
  end?: number
  /** The first frame in the user's code. It is source-mapped when first read. */
  readonly site?: Site
  /** A hash of the source and descriptor. */
  fingerprint?: string
  data?: unknown
  /** What the compile threw, or was ended with. */
  error?: unknown
}

export interface CompileListener {
  /** Hear only spans of this kind. */
  kind?: string
  onStart?: (span: Span) => unknown
  onEnd?: (span: Span) => unknown
}

export interface Recording<T> extends Split {
  value: T
  /** In the order in which they were opened. */
  spans: Span[]
}

/** A listener hears the compiles that it makes, but not those that it makes on hearing them. */
const MAX_DEPTH = 2
const OPTIONAL = ['parentId', 'end', 'fingerprint', 'data', 'error'] as const
const views = new WeakMap<LiveSpan, Span>()

/** The same object at a span's start and end, brought up to date. */
function viewOf(span: LiveSpan): Span {
  const { id, kind, label, start, callSite } = span
  let view = views.get(span)
  if (!view) {
    views.set(span, (view = { id, kind, label, start }))
    if (callSite) Object.defineProperty(view, 'site', { enumerable: true, get: () => callSite.site })
  }
  Reflect.set(view, 'start', start)
  for (const key of OPTIONAL) {
    if (span[key] !== undefined) Reflect.set(view, key, span[key])
    else if (key in view) Reflect.deleteProperty(view, key)
  }
  return view
}

/** Whoever holds the view of an open span sees it end. */
function updateWhenEnded(spans: LiveSpan[]): void {
  if (!spans.length) return
  const open = new Set(spans)
  const unsubscribe = bus.subscribe({
    onEnd(span) {
      if (open.delete(span)) viewOf(span)
      if (!open.size) unsubscribe()
    },
  })
}

/**
 * Listens to every span in the realm. A listener that throws is reported on the console and harms no one.
 * @throws TypeError if `listener` is ill-formed.
 */
export function onCompile(listener: CompileListener): Handle {
  const { kind, onStart, onEnd } = (listener as CompileListener | undefined) ?? {}
  // An instance of a listener class has state of its own besides.
  const isInstance = typeof listener === 'object' && listener?.constructor?.name !== 'Object'
  checkOptions('onCompile()', isInstance ? { kind, onStart, onEnd } : listener, {
    kind: STRING,
    onStart: FUNCTION,
    onEnd: FUNCTION,
  })
  check('One of onStart and onEnd of onCompile()', onStart ?? onEnd, FUNCTION)

  let depth = 0
  function tell(callback: CompileListener['onStart'], span: LiveSpan): void {
    if (!callback || depth >= MAX_DEPTH || (kind !== undefined && kind !== span.kind)) return
    const report = (error: unknown): void =>
      console.error(`${PREFIX} An onCompile listener threw on ${show(span.label)}:`, error)
    depth++
    try {
      const result = callback.call(listener, viewOf(span))
      if (isThenable(result)) result.then(undefined, report)
    } catch (error) {
      report(error)
    } finally {
      depth--
    }
  }

  const unsubscribe = bus.subscribe({ onStart: (span) => tell(onStart, span), onEnd: (span) => tell(onEnd, span) })
  return handle(() => {
    depth = Infinity // deaf at once, even to the event that is being sent
    unsubscribe()
  })
}

/**
 * Runs `fn` and gives the spans that it started, with the split of its time. With `kind`, only that kind is listed
 * and counted as compile time.
 */
export async function recordCompiles<T>(fn: () => T, options: { kind?: string } = {}): Promise<Recording<Awaited<T>>> {
  check('The first argument of recordCompiles()', fn, FUNCTION)
  checkOptions('recordCompiles()', options, { kind: STRING })
  const { kind } = options
  const owner = bus.findOwner()
  const ofKind = (span: LiveSpan): boolean => kind === undefined || span.kind === kind
  const spans: LiveSpan[] = []
  const unsubscribe = bus.subscribe({
    onStart(span) {
      if (ofKind(span) && mayBelongTo(span.owner, owner)) spans.push(span)
    },
  })
  const gauge = bus.ledger.watch(new Gauge(ofKind))
  try {
    const mark = markGpuWork()
    const read = bus.ledger.stretch(gauge)
    const value = await fn()
    await settleCompiles(mark)
    const split = read()
    updateWhenEnded(spans.filter(({ open }) => open))
    return { value, ...split, spans: spans.map(viewOf) }
  } finally {
    unsubscribe()
    bus.ledger.unwatch(gauge)
  }
}

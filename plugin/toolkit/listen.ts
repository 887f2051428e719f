// The bus as users see it.
import { bus, type Subscriber } from '../clock/bus.js'
import { mayBelongTo } from '../clock/owner.js'
import { Recorder } from '../clock/recorder.js'
import type { LiveSpan } from '../clock/span.js'
import { handle, type Handle } from '../platform/handle.js'
import type { Site, Split } from '../protocol.js'
import { Array, Object, Reflect } from '../text/builtins.js'
import { check, checkOptions, FUNCTION, isThenable, PREFIX, show, STRING } from '../text/check.js'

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

/** A listener may start a compile. It is told about that one too, but not about any that it starts in response. */
const MAX_DEPTH = 2
const LISTENER = { kind: STRING, onStart: FUNCTION, onEnd: FUNCTION }
const OPTIONAL = ['parentId', 'end', 'fingerprint', 'data', 'error'] as const
const views = new WeakMap<LiveSpan, Span>()

/** The same object at a span's start and end, brought up to date. */
function viewOf(span: LiveSpan): Span {
  const facts = bus.snapshot(span)
  const { id, kind, label, start, callSite } = facts
  let view = views.get(span)
  if (!view) {
    views.set(span, (view = { id, kind, label, start }))
    if (callSite) Object.defineProperty(view, 'site', { enumerable: true, get: () => callSite.site })
  }
  Reflect.set(view, 'start', start)
  for (const key of OPTIONAL) {
    if (facts[key] !== undefined) Reflect.set(view, key, facts[key])
    else if (key in view) Reflect.deleteProperty(view, key)
  }
  return view
}

// Whoever holds the view of an open span sees it end.
bus.subscribe({ onEnd: (span) => views.has(span) && viewOf(span) })

/**
 * Listens to every span in the realm. A listener that throws is reported on the console and harms no one.
 * @throws TypeError if `listener` is ill-formed.
 */
export function onCompile(listener: CompileListener): Handle {
  const { kind, onStart, onEnd } = (listener as CompileListener | undefined) ?? {}
  // An instance of a listener class has state of its own besides.
  const isInstance = typeof listener === 'object' && listener?.constructor?.name !== 'Object'
  checkOptions('onCompile()', isInstance ? { kind, onStart, onEnd } : listener, LISTENER)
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

  const subscriber: Subscriber = { onStart: (span) => tell(onStart, span), onEnd: (span) => tell(onEnd, span) }
  bus.subscribe(subscriber)
  return handle(() => {
    depth = Infinity // deaf at once, even to the event that is being sent
    bus.unsubscribe(subscriber)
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
  const recorder = new Recorder(bus, {
    credits: ofKind,
    lists: (span) => ofKind(span) && mayBelongTo(span.owner, owner),
  })
  try {
    const value = await fn()
    await bus.gpuWork.finish('compiles', recorder.gpuMark)
    return { value, ...recorder.read('settled'), spans: Array.from(recorder.listed, viewOf) }
  } finally {
    recorder.close()
  }
}

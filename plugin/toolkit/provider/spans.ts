// Spans that the user or a library declares, and spans as they see them.
import { bus } from '../../clock/bus.js'
import type { Mode } from '../../clock/entry.js'
import { rulesOf } from '../../clock/kinds.js'
import { mayBelongTo } from '../../clock/owner.js'
import { Recorder } from '../../clock/recorder.js'
import type { LiveSpan } from '../../clock/span.js'
import { CallSite } from '../../platform/call-site.js'
import { fingerprint } from '../../platform/fingerprint.js'
import { whenDone } from '../../platform/outcome.js'
import { afterThisCode } from '../../platform/realm.js'
import { type CompileDetails, type Recording, shared, type Span, type StartedSpan } from '../../platform/shared.js'
import { Array, Object, Reflect } from '../../text/builtins.js'

function open(details: CompileDetails, mode: Mode, caller: Error): LiveSpan {
  const { kind = 'custom', label = kind, source, data } = details
  const counting = rulesOf(kind).warmsUp ? 'never' : 'leaf'
  const hash = source === undefined ? undefined : fingerprint(source)
  if (hash && typeof source === 'string') bus.sourceTexts?.add(hash, source)
  return bus.open({ kind, label, data, counting, declared: true, callSite: new CallSite(caller) }, mode, hash)
}

export function runInSpan<T>(details: CompileDetails, fn: () => T, caller: Error): T {
  const span = open(details, details.background ? 'background' : 'blocking', caller)
  return whenDone(
    () => bus.nesting.context.run(span, fn),
    (error) => {
      bus.close(span, error)
      bus.nesting.context.leave()
    },
    () => bus.shift(span, details.background ? 'background' : 'foreground'),
  )
}

export function startSpan(details: CompileDetails, caller: Error): StartedSpan {
  const span = open(details, details.background ? 'background' : 'foreground', caller)
  bus.nesting.context.enter(span)

  // If it ends before any other code has had a turn, it blocked the thread throughout.
  let creditBystanders = details.background ? undefined : bus.ledger.mayBlock(span.entry)
  if (creditBystanders) afterThisCode(() => (creditBystanders = undefined))

  let ended = false
  function end(error?: unknown): void {
    if (ended) return
    ended = true
    bus.close(span, error, creditBystanders)
    bus.nesting.context.leave()
  }
  return { id: span.id, kind: span.kind, label: span.label, start: span.entry.start, end }
}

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

export function tellListeners(event: 'start' | 'end', span: LiveSpan): void {
  // Whoever holds the view of an open span sees it end.
  if (!shared.listeners.size && !views.has(span)) return
  const view = viewOf(span)
  for (const listener of Array.from(shared.listeners)) listener(event, view)
}

export async function record<T>(fn: () => T, kind?: string): Promise<Recording<Awaited<T>>> {
  const owner = bus.findOwner()
  const ofKind = (span: LiveSpan): boolean => kind === undefined || span.kind === kind
  const recorder = new Recorder(bus, {
    credits: ofKind,
    lists: (span) => ofKind(span) && mayBelongTo(span.owner, owner),
  })
  try {
    const value = await fn()
    await bus.gpuWork.finish('compiles', recorder.gpuMark)
    return { value, ...recorder.stretch.settle(), spans: Array.from(recorder.listed, viewOf) }
  } finally {
    recorder.close()
  }
}

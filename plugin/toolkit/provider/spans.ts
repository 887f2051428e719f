// Opens the spans that a user or a library declares, and turns the clock's spans into the public `Span` objects.
import type { Clock } from '../../clock/clock.js'
import { rulesOf } from '../../clock/kinds.js'
import { mayBelongTo } from '../../clock/owner.js'
import { Recorder } from '../../clock/recorder.js'
import type { LiveSpan, Mode } from '../../clock/span.js'
import { fingerprint } from '../../util/fingerprint.js'
import { whenDone } from '../../util/outcome.js'
import { afterThisCode } from '../../util/realm.js'
import { type CompileDetails, type Recording, shared, type Span, type StartedSpan } from '../shared.js'

function open(clock: Clock, details: CompileDetails, mode: Mode, caller: Error): LiveSpan {
  const { kind = 'custom', label = kind, source, data } = details
  const counting = rulesOf(kind).warmsUp ? 'never' : 'leaf'
  const hash = source === undefined ? undefined : fingerprint(source)
  if (hash && typeof source === 'string') clock.file?.sourceTexts?.add(hash, source)
  return clock.open({ kind, label, data, counting, declared: true, callSite: clock.sites.unread(caller) }, mode, hash)
}

export function runInSpan<T>(clock: Clock, details: CompileDetails, fn: () => T, caller: Error): T {
  const span = open(clock, details, details.background ? 'background' : 'blocking', caller)
  return whenDone(
    () => clock.nesting.context.run(span, fn),
    (error) => {
      clock.close(span, error)
      clock.nesting.context.leave()
    },
    () => clock.shift(span, details.background ? 'background' : 'foreground'),
  )
}

/** Stands for the synchronous code that is running. One callback ends it for all spans, so that none is kept alive. */
let turn: object | undefined

function currentTurn(): object {
  if (!turn) afterThisCode(() => (turn = undefined))
  return (turn ??= {})
}

export function startSpan(clock: Clock, details: CompileDetails, caller: Error): StartedSpan {
  const span = open(clock, details, details.background ? 'background' : 'foreground', caller)
  clock.nesting.context.enter(span)

  // A span that ends in the turn in which it started is taken to have blocked the thread throughout.
  const startedIn = details.background ? undefined : currentTurn()

  let ended = false
  function end(error?: unknown): void {
    if (ended) return
    ended = true
    if (startedIn && startedIn === turn && span.open) clock.markAsHavingBlocked(span.entry)
    clock.close(span, error)
    clock.nesting.context.leave()
  }
  return { id: span.id, kind: span.kind, label: span.label, start: span.entry.start, end }
}

const OPTIONAL = ['parentId', 'end', 'fingerprint', 'data', 'error'] as const
const views = new WeakMap<LiveSpan, Span>()

/**
 * The public view of `span`. Listeners get the same object at the span's start and at its end, with its members brought
 * up to date.
 */
function publicSpan(clock: Clock, span: LiveSpan): Span {
  const facts = clock.snapshot(span)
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

export function tellListeners(clock: Clock, event: 'start' | 'end', span: LiveSpan): void {
  // A view that was handed out earlier must get its `end`, even if nobody is listening.
  if (!shared.listeners.size && !views.has(span)) return
  const view = publicSpan(clock, span)
  for (const listener of Array.from(shared.listeners)) listener(event, view)
}

export async function record<T>(clock: Clock, fn: () => T, kind?: string): Promise<Recording<Awaited<T>>> {
  const owner = clock.findOwner()
  const ofKind = (span: LiveSpan): boolean => kind === undefined || span.kind === kind
  const recorder = new Recorder(clock, {
    credits: ofKind,
    lists: (span) => ofKind(span) && mayBelongTo(span.owner, owner),
  })
  try {
    const value = await fn()
    await clock.gpuWork.finish('compiles', recorder.gpuMark)
    return {
      value,
      ...recorder.stretch.settle(),
      spans: Array.from(recorder.listed, (span) => publicSpan(clock, span)),
    }
  } finally {
    recorder.close()
  }
}

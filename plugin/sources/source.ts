// What every built-in source is made of.
import { bus } from '../clock/bus.js'
import { CallSite } from '../clock/call-site.js'
import { whenDone } from '../clock/outcome.js'
import { Patches, type Undo } from '../clock/patch.js'
import { shared } from '../clock/realm.js'
import type { LiveSpan, SpanInit } from '../clock/span.js'

const hooked = shared('hooked', () => new WeakMap<object, Map<string, { users: number; patches: Patches }>>())
const ids = shared('ids', () => ({ last: 0 }))

/** The GPUs that have compiled something, for the report. */
export const adapters = shared('adapters', () => new Set<string>())

/** Tells devices, contexts and objects of unknown make apart. */
export function nextId(): number {
  return ++ids.last
}

/** Applies the hooks called `name` to `target`, unless they are there. They go when their last user undoes them. */
export function hookOnce(target: object, name: string, apply: (patches: Patches) => void): Undo {
  let byName = hooked.get(target)
  if (!byName) hooked.set(target, (byName = new Map()))
  const hooks = byName.get(name) ?? { users: 0, patches: new Patches() }
  byName.set(name, hooks)
  if (!hooks.users) hooks.patches.allOrNone(apply)
  hooks.users++
  return () => {
    if (!--hooks.users) hooks.patches.undo()
  }
}

/** The stack is let go at once, or it would keep the caller's GPU objects alive. */
export function here(): CallSite {
  return new CallSite().release()
}

/** A span for a call that holds the thread and, if it returns a promise, goes on in the background. */
export function timeCall<T>(init: Omit<SpanInit, 'mode'>, call: (span: LiveSpan) => T): T {
  const span = bus.open({ ...init, mode: 'blocking' })
  return whenDone(
    () => call(span),
    (error) => bus.close(span, error),
    () => bus.shift(span, 'background'),
  )
}

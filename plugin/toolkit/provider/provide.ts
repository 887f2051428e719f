// The `Provider` of toolkit/shared.ts, which connects the public API of every copy of the package to one `Clock`.
// spans.ts implements declared compiles, listeners and recordings, and scopes.ts implements the scopes of timers.
import type { Clock } from '../../clock/clock.js'
import type { LiveSpan } from '../../clock/span.js'
import type { Eager } from '../../protocol.js'
import { switchOffListeners } from '../../util/guard.js'
import { notify } from '../../util/notices.js'
import { kindsSeenBy } from '../../util/patch-table.js'
import type { Undo } from '../../util/patch.js'
import { type Provider, shared } from '../shared.js'
import { currentScope, runScope, startScope } from './scopes.js'
import { record, runInSpan, startSpan, tellListeners } from './spans.js'

type HookSource = (name: string, context: { clock: Clock; option: unknown; eager: Eager }) => Undo

/** Makes this copy of the package the one that keeps the realm's time. */
export function becomeProvider(clock: Clock, hookSource: HookSource): void {
  const provider: Provider = {
    compile: (details, fn, caller) => runInSpan(clock, details, fn, caller),
    startCompile: (details, caller) => startSpan(clock, details, caller),
    record: (fn, kind) => record(clock, fn, kind),
    installSource: (name, option, eager) => hookSource(name, { clock, option, eager }),
    startStretch: () => clock.stretch().read,
    startScope: (label, sink, enters) => startScope(clock, label, sink, enters),
    runScope: (label, sink, fn) => runScope(clock, label, sink, fn),
    currentSink: () => currentScope(clock.findOwner())?.sink,
    warn: notify,
  }
  shared.provider = Object.freeze(provider)
  switchOffListeners.add((part) => clock.closeSpansOf(kindsSeenBy(part)))

  // A copy that has handed over still has its hooks, and the listeners must not hear of a compile twice.
  function tell(event: 'start' | 'end', span: LiveSpan): void {
    if (shared.provider === provider) tellListeners(clock, event, span)
  }
  clock.subscribe({ onStart: (span) => tell('start', span), onEnd: (span) => tell('end', span) })
}

import { bus } from '../../clock/bus.js'
import type { LiveSpan } from '../../clock/span.js'
import { notify } from '../../platform/realm.js'
import { type Provider, shared } from '../../platform/shared.js'
import { Object } from '../../text/builtins.js'
import { currentScope, runScope, startScope } from './scopes.js'
import { record, runInSpan, startSpan, tellListeners } from './spans.js'

/** Makes this copy of the package the one that keeps the realm's time. */
export function becomeProvider(installSource: Provider['installSource']): void {
  const provider: Provider = Object.freeze({
    compile: runInSpan,
    startCompile: startSpan,
    record,
    installSource,
    startStretch: () => bus.ledger.stretch().read,
    startScope,
    runScope,
    currentSink: () => currentScope()?.sink,
    warn: notify,
  })
  shared.provider = provider

  // A copy that has handed over still has its hooks, and the listeners must not hear of a compile twice.
  function tell(event: 'start' | 'end', span: LiveSpan): void {
    if (shared.provider === provider) tellListeners(event, span)
  }
  bus.subscribe({ onStart: (span) => tell('start', span), onEnd: (span) => tell('end', span) })
}

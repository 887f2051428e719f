// Decides when V8's trace is read.
import type { Subscriber } from '../../clock/clock.js'
import type { Undo } from '../../util/patch.js'
import { builtin, notify, runtimeName } from '../../util/realm.js'
import type { SourceContext } from '../source.js'
import { recordTrace } from './v8-trace.js'

/** Only a process's main thread may trace, and only Node has the means. */
function canTrace(): boolean {
  return (
    Boolean(builtin) &&
    runtimeName() === 'Node' &&
    builtin!('process').features.inspector &&
    builtin!('worker_threads').isMainThread
  )
}

export function reportsLazyWasm(): boolean {
  return canTrace() && Number.parseInt(builtin!('process').versions.node) >= 22
}

let hasUsedWasm = false

export function hookJsCompiles({ clock }: SourceContext): Undo {
  if (canTrace()) return recordTrace(clock, 'js')
  if (builtin) {
    notify('sources.js needs Node and the forks or vmForks pool, so here JavaScript compiles count as run time.')
  }
  return () => {}
}

/** Recording starts with the user's first Wasm module, so that others pay nothing. */
export function watchLazyWasm({ clock, eager }: SourceContext): Undo {
  if (eager === true) return () => {}
  let stop = hasUsedWasm ? recordTrace(clock, 'lazy wasm') : undefined
  const subscriber: Subscriber = {
    onStart({ kind, declared, ignored }) {
      if (stop || kind !== 'wasm' || declared || ignored || !reportsLazyWasm()) return
      hasUsedWasm = true
      stop = recordTrace(clock, 'lazy wasm')
    },
  }
  clock.subscribe(subscriber)
  return () => {
    clock.unsubscribe(subscriber)
    stop?.()
  }
}

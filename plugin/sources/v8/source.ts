// Decides when V8's trace is read, and loads its reader only then.
import { bus, type Subscriber } from '../../clock/bus.js'
import { LazyPart } from '../../platform/lazy.js'
import type { Undo } from '../../platform/patch.js'
import { builtin, notify, now, runtimeName } from '../../platform/realm.js'
import { Number } from '../../text/builtins.js'
import { loadUncharged, type SourceContext } from '../source.js'

const reader = new LazyPart('v8-trace', () => import('./v8-trace.js'))

function readClockOffset(): number {
  const read = builtin?.('process').hrtime?.bigint?.bind(undefined)
  // The first reading of each clock is slow.
  return read ? [0, 1].map(() => now() - Number(read()) / 1e6)[1]! : 0
}

/** The ms by which `now()` is ahead of the trace's clock. It is read at load, as fake timers replace `hrtime`. */
const CLOCK_OFFSET = readClockOffset()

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

const record = (subject: 'js' | 'lazy wasm'): Undo => loadUncharged(reader).record(subject, CLOCK_OFFSET)

export function hookJsCompiles(): Undo {
  if (canTrace()) return record('js')
  if (builtin) {
    notify('sources.js needs Node and the forks or vmForks pool, so here JavaScript compiles count as run time.')
  }
  return () => {}
}

/** Recording starts with the user's first Wasm module, so that others pay nothing. */
export function watchLazyWasm({ eager }: SourceContext): Undo {
  if (eager === true) return () => {}
  let stop = hasUsedWasm ? record('lazy wasm') : undefined
  const subscriber: Subscriber = {
    onStart({ kind, declared, ignored }) {
      if (stop || kind !== 'wasm' || declared || ignored || !reportsLazyWasm()) return
      hasUsedWasm = true
      stop = record('lazy wasm')
    },
  }
  bus.subscribe(subscriber)
  return () => {
    bus.unsubscribe(subscriber)
    stop?.()
  }
}

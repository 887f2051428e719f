// A library may bring the first release of /core, which keeps a bus of its own under another key. Spans are copied
// both ways, so that its compiles pause the clock, and its timers and listeners see the plugin's.
import { bus } from '../clock/bus.js'
import type { Mode } from '../clock/ledger.js'
import type { LiveSpan, SpanInit } from '../clock/span.js'
import { Patches } from '../platform/patch.js'
import { Object, Reflect } from '../text/builtins.js'

/** The parts of that release that the bridge uses. They can no longer change. */
interface OldSpan extends SpanInit {
  mode: Mode
  fingerprint?: string
  error?: unknown
}

interface OldBus {
  nesting: object
  open(init: OldSpan, fingerprint?: string): OldSpan
  shift(span: OldSpan, mode: Mode): void
  close(span: OldSpan, error?: unknown): void
  subscribe(subscriber: { onStart(span: OldSpan): void; onEnd(span: OldSpan): void }): unknown
}

function connect(old: OldBus): void {
  const [newTwins, oldTwins] = [new WeakMap<OldSpan, LiveSpan>(), new WeakMap<LiveSpan, OldSpan>()]
  /** The kinds that its own `installSources` reports. */
  const ownSources = new Set<string>()
  let copying = false
  function copy(open: () => unknown): void {
    copying = true
    open()
    copying = false
  }
  function withTwin<From extends object, To>(twins: WeakMap<From, To>, span: From, use: (twin: To) => void): void {
    if (twins.has(span)) use(twins.get(span)!)
  }

  old.subscribe({
    onStart(span) {
      if (copying) return
      const { kind, label, counting, callSite, data, declared } = span
      if (!declared) return void ownSources.add(kind)
      bus.watchedKinds.add(kind)
      copy(() =>
        newTwins.set(span, bus.open({ kind, label, counting, callSite, data, declared }, 'queued', span.fingerprint)),
      )
    },
    onEnd: (span) => withTwin(newTwins, span, (twin) => bus.close(twin, span.error)),
  })
  const patches = new Patches()
  patches.method(old, 'shift', (original, [span, mode]) => {
    withTwin(newTwins, span, (twin) => bus.shift(twin, mode))
    return original.call(old, span, mode)
  })
  patches.method(old.nesting, 'run', (original, [span, fn]) =>
    original.call(old.nesting, span, () => bus.nesting.context.run(newTwins.get(span)!, fn)),
  )
  patches.method(old.nesting, 'enter', (original, [span]) => {
    bus.nesting.context.enter(newTwins.get(span)!)
    return original.call(old.nesting, span)
  })
  patches.method(old.nesting, 'leave', (original) => {
    bus.nesting.context.leave()
    return original.call(old.nesting)
  })

  bus.subscribe({
    onStart(span) {
      if (copying || (!span.declared && ownSources.has(span.kind))) return
      copy(() => oldTwins.set(span, old.open({ ...span, mode: 'queued' }, span.fingerprint)))
    },
    onShift: (span) => withTwin(oldTwins, span, (twin) => old.shift(twin, span.entry.mode)),
    onEnd: (span, { error, fingerprint }) =>
      withTwin(oldTwins, span, (twin) => old.close(Object.assign(twin, { fingerprint }), error)),
  })
}

/** `findTestApi` serves that release's `expectWithin`, `precompile` and `currentTiming`. */
export function bridgeFirstRelease(findTestApi: () => unknown): void {
  const old = ((globalThis as Record<symbol, { bus?: OldBus }>)[Symbol.for('vitest-compile-clock.v1')] ??= {})
  Reflect.set(old, 'test-api', Object.defineProperty(Object(Reflect.get(old, 'test-api')), 'api', { get: findTestApi }))
  if (old.bus) return connect(old.bus)
  function set(value: OldBus): void {
    Object.defineProperty(old, 'bus', { value })
    connect(value)
  }
  Object.defineProperty(old, 'bus', { configurable: true, set })
}

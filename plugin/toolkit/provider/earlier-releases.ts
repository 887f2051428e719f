// A library may bring the /core of one of the first two releases, which keep a bus of their own. Spans are copied both
// ways, so that its compiles pause the clock, and its timers and listeners see everyone else's.
import { bus } from '../../clock/bus.js'
import type { Mode } from '../../clock/entry.js'
import type { LiveSpan, SpanInit } from '../../clock/span.js'
import { Patches } from '../../platform/patch.js'
import { shared } from '../../platform/shared.js'
import { Object, Reflect } from '../../text/builtins.js'

/** The parts of those releases that the bridge uses. They can no longer change. */
interface OldSpan extends SpanInit {
  fingerprint?: string
  error?: unknown
}

interface OldBus {
  /** The second release has `run`, `enter` and `leave` on its context, and the first on this itself. */
  nesting: { context?: object }
  /** The first release takes the mode in `init`, and the fingerprint second. */
  open(init: OldSpan & { mode: Mode }, ...rest: (string | undefined)[]): OldSpan
  shift(span: OldSpan, mode: Mode): void
  close(span: OldSpan, error?: unknown): void
  subscribe(subscriber: { onStart(span: OldSpan): void; onEnd(span: OldSpan, ended?: OldSpan): void }): unknown
}

type Release = 1 | 2

function factsOf({ kind, label, counting, callSite, data, declared }: SpanInit): SpanInit {
  return { kind, label, counting, callSite, data, declared }
}

function connect(old: OldBus, release: Release): void {
  const newTwins = new WeakMap<OldSpan, LiveSpan>()
  const oldTwins = new WeakMap<LiveSpan, OldSpan>()
  /** The kinds that its own `installSources` reports. */
  const ownSources = new Set<string>()
  bus.isMeasured = true // its timers read a ledger of their own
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
      if (span.declared) {
        shared.declaredKinds.add(span.kind)
        copy(() => newTwins.set(span, bus.open(factsOf(span), 'queued', span.fingerprint)))
      } else ownSources.add(span.kind)
    },
    onEnd: (span, { error } = span) => withTwin(newTwins, span, (twin) => bus.close(twin, error)),
  })
  const patches = new Patches()
  patches.method(old, 'shift', (original, args) => {
    withTwin(newTwins, args[0], (twin) => bus.shift(twin, args[1]))
    return original.apply(old, args)
  })
  const nesting = release === 1 ? old.nesting : old.nesting.context!
  patches.method(nesting, 'run', (original, [span, fn]) =>
    original.call(nesting, span, () => bus.nesting.context.run(newTwins.get(span)!, fn)),
  )
  patches.method(nesting, 'enter', (original, [span]) => {
    bus.nesting.context.enter(newTwins.get(span)!)
    return original.call(nesting, span)
  })
  patches.method(nesting, 'leave', (original) => {
    bus.nesting.context.leave()
    return original.call(nesting)
  })

  bus.subscribe({
    onStart(span) {
      if (copying || (!span.declared && ownSources.has(span.kind))) return
      const rest = release === 1 ? [span.fingerprint] : ['queued', span.fingerprint]
      copy(() => oldTwins.set(span, old.open({ ...factsOf(span), mode: 'queued' }, ...rest)))
    },
    onShift: (span) => withTwin(oldTwins, span, (twin) => old.shift(twin, span.entry.mode)),
    onEnd: (span, { error, fingerprint }) =>
      withTwin(oldTwins, span, (twin) => old.close(Object.assign(twin, { fingerprint }), error)),
  })
}

export function registryOf(release: Release): Record<string, unknown> {
  const realm = globalThis as Record<symbol, Record<string, unknown>>
  return (realm[Symbol.for(`vitest-compile-clock.v${release}`)] ??= {})
}

/** Calls back with the entry, now or when that release is loaded. */
function whenSet<T>(registry: Record<string, unknown>, key: string, callback: (value: T) => void): void {
  if (registry[key]) return callback(registry[key] as T)
  function set(value: T): void {
    Object.defineProperty(registry, key, { value })
    callback(value)
  }
  Object.defineProperty(registry, key, { configurable: true, set })
}

/** Makes `target[key]` stand for an entry of what today's copies share. */
function alias(target: object, key: string, entry: 'globalTimer' | 'testCalls'): void {
  if (Reflect.get(target, key)) Reflect.set(shared, entry, shared[entry] ?? Reflect.get(target, key))
  const set = (value: unknown): boolean => Reflect.set(shared, entry, value)
  Object.defineProperty(target, key, { configurable: true, get: () => shared[entry], set })
}

export function bridgeEarlierReleases(): void {
  for (const release of [1, 2] as const) whenSet<OldBus>(registryOf(release), 'bus', (old) => connect(old, release))
  whenSet<object>(registryOf(2), 'timers', (timers) => alias(timers, 'globalTimer', 'globalTimer'))
}

/** Serves those releases' `expectWithin`, `precompile` and `currentTiming`. */
export function serveEarlierTestApis(): void {
  alias((registryOf(1)['test-api'] ??= {}) as object, 'api', 'testCalls')
  alias((registryOf(2).worker ??= {}) as object, 'api', 'testCalls')
}

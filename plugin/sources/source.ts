// What every built-in source is made of.
import type { Clock } from '../clock/clock.js'
import type { LiveSpan, SpanInit } from '../clock/span.js'
import type { Eager } from '../protocol.js'
import { CallSite } from '../util/call-site.js'
import { BOOLEAN, type Rule } from '../util/check.js'
import { whenDone } from '../util/outcome.js'
import type { Around, Undo } from '../util/patch.js'
import type { Activity } from './activity/activity.js'
import { CompileTracer } from './v8/source.js'

export interface SourceContext {
  clock: Clock
  eager: Eager
  /** What the user gave as the source's option. */
  option: unknown
  /** Its worker hands this in. */
  vitest?: VitestHooks
}

/** What only Vitest can tell a source. */
export interface VitestHooks {
  /** Which sources the user has left on. */
  sources: Record<string, boolean>
  activity: Activity
  /** In a page. */
  neighbours?: Neighbours
  /** Undefined where V8's trace cannot be read. */
  tracer?: CompileTracer
  watchTransforms(): Undo
  watchPageImports?(): Undo
  /** Vitest makes some loads itself: a test's `import()` of an external module, and in the vm pools all of them. */
  watchLoads(watcher: LoadWatcher): Undo
}

/** How pages tell one another of their compiles. Its times are since the Unix epoch. */
export interface Neighbours {
  /** Calls back once another page shares the browser, and then whenever a long compile there begins or ends. */
  listen(callback: (stalled: boolean) => void): void
  /** Says that a compile has begun or, with `end`, ended. */
  tell(compile: { id: number; kind: string; start: number; end?: number }): void
  /** The other pages' compiles that went on after `time`. */
  ask(time: number): { kind: string; start: number; end?: number }[]
}

export interface LoadWatcher {
  /** It is called before any of the work of an `import()`. */
  onImport(): void
  timeImport(path: string, load: () => unknown, callSite?: CallSite): unknown
  timeRequires(pathOf: (args: unknown[]) => string | undefined): Around<object>
}

export interface Source {
  /** `installSources` offers the `always` ones. The others are on for a test worker's life, a file's, or its tests'. */
  during: 'always' | 'worker' | 'file' | 'tests'
  /** It has no option of its own, and is on when one of these is. */
  follows?: readonly string[]
  offByDefault?: boolean
  /** What `installSources` takes as its option, if that is more than true or false. */
  option?: Rule
  hook(context: SourceContext): Undo
}

let lastId = 0

/** Tells devices, contexts and objects of unknown make apart. */
export function nextId(): number {
  return ++lastId
}

/** A span from `ago` ms back, for a call that holds the thread and, if it returns a promise, goes on in the background. */
export function timeCall<T>(clock: Clock, init: SpanInit, call: (span: LiveSpan) => T, ago = 0): T {
  const span = clock.open(init, 'queued')
  clock.shift(span, 'blocking', ago)
  return whenDone(
    () => call(span),
    (error) => clock.close(span, error),
    () => clock.shift(span, 'background'),
  )
}

export const EAGER: Rule = {
  allows: (value) => BOOLEAN.allows(value) || value === 'auto',
  wanted: "true, false or 'auto'",
}

/** What the installs of one source have asked of `eager`. */
export class EagerWishes {
  readonly #wishes: Eager[] = []

  add(eager: Eager): Undo {
    this.#wishes.push(eager)
    return () => this.#wishes.splice(this.#wishes.indexOf(eager), 1)
  }

  shouldPrime(driverIsLazy: boolean): boolean {
    return this.#wishes.includes(true) || (driverIsLazy && this.#wishes.includes('auto'))
  }
}

export function isSoftwareDriver(name: string): boolean {
  return /swiftshader|llvmpipe|lavapipe|softpipe|software|basic render|\bwarp\b/i.test(name)
}

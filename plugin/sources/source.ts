// A source watches one API that compiles, and opens a span on the clock for each compile. This file has the interface
// of a source and the helpers that sources share. table.ts lists the sources and says how long each is on, and
// install.ts turns them on outside Vitest.
//
// wasm/, webgpu/, webgl/ and imports/ hook calls. v8/ and gpu-process/ add late evidence: compiles that are only found
// afterwards, in V8's trace or in other pages. activity/ and sightings.ts note what else a test started or waited for,
// which helps to explain a timeout.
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
  /** Set by Vitest's test worker or page. Absent when the source is installed by `installSources`. */
  vitest?: VitestHooks
}

/** What only Vitest can tell a source. */
export interface VitestHooks {
  /** Which sources the user has left on. */
  sources: Record<string, boolean>
  activity: Activity
  /** The other pages of the same browser. Set only in a page. */
  neighbours?: Neighbours
  /** Undefined where V8's trace cannot be read. */
  tracer?: CompileTracer
  watchTransforms(): Undo
  watchPageImports?(): Undo
  /** Vitest makes some loads itself: a test's `import()` of an external module, and in the vm pools all of them. */
  watchLoads(watcher: LoadWatcher): Undo
}

/** How pages tell one another of their compiles. All times here are ms since the Unix epoch. */
export interface Neighbours {
  /** Calls back once another page shares the browser, and then whenever a long compile there begins or ends. */
  listen(callback: (stalled: boolean) => void): void
  /** Says that a compile has begun or, with `end`, ended. */
  tell(compile: { id: number; kind: string; start: number; end?: number }): void
  /** The other pages' compiles that went on after `time`. */
  ask(time: number): { kind: string; start: number; end?: number }[]
}

export interface LoadWatcher {
  /** Called before any of the work of an `import()`. */
  onImport(): void
  timeImport(path: string, load: () => unknown, callSite?: CallSite): unknown
  timeRequires(pathOf: (args: unknown[]) => string | undefined): Around<object>
}

export interface Source {
  /**
   * How long the source is on: always, for a test worker's life, for a file, or only during the file's tests.
   * `installSources` offers only the `always` sources.
   */
  during: 'always' | 'worker' | 'file' | 'tests'
  /** Set for a source that has no option of its own. The source is on when one of the named sources is on. */
  follows?: readonly string[]
  offByDefault?: boolean
  /** What `installSources` takes as its option, if that is more than true or false. */
  option?: Rule
  hook(context: SourceContext): Undo
}

let lastId = 0

/** A new id, for telling apart devices, contexts, and objects whose contents are unknown. */
export function nextId(): number {
  return ++lastId
}

/**
 * Makes `call` a span that starts `ago` ms in the past. The span is blocking while the call runs. If the call returns a
 * promise, the span goes on in the background until that settles.
 */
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

/** The `eager` option of each current install of one source. Priming happens if any install asks for it. */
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

// This folder is the package's `/core`. Its public functions (declare.ts, listen.ts, stopwatch.ts and timers/) check
// their arguments and then use the `shared` object below, which lives on `globalThis`. One copy of the package installs
// itself there as the provider (provider/), and keeps the time for all copies in the realm.
//
// A library may bundle any release's `/core`, so this interface is frozen: it has only plain functions and data, and no
// member may be changed or taken out.
import type { Site, Split, Timing } from '../protocol.js'

export interface CompileDetails {
  /** @default the kind */
  label?: string | undefined
  /** @default 'custom' */
  kind?: string | undefined
  /** What is being compiled. Only its hash is kept, to find recompiles. */
  source?: string | ArrayBufferLike | ArrayBufferView | undefined
  /** Anything; listeners get it as `span.data`. */
  data?: unknown
  /**
   * The work is done off the JS thread, so it counts only while that thread is free.
   * @default false
   */
  background?: boolean | undefined
}

/** One compile, or one step of it. Times are in ms on the clock of `performance.now()`. */
export interface Span {
  id: number
  parentId?: number
  kind: string
  label: string
  start: number
  /** Absent while the span is open. */
  end?: number
  /** The first frame in the user's code. It is source-mapped when first read. */
  readonly site?: Site
  /** A hash of the source and descriptor. */
  fingerprint?: string
  data?: unknown
  /** What the compile threw, or was ended with. */
  error?: unknown
}

export interface Recording<T> extends Split {
  value: T
  /** In the order in which they were opened. */
  spans: Span[]
}

export interface StartedSpan extends Readonly<Pick<Span, 'id' | 'kind' | 'label' | 'start'>> {
  /** Ends the span. Later calls do nothing. */
  end(this: void, error?: unknown): void
}

/**
 * A timer scope's label, linked to the labels of the scopes around it. Nested scopes share the outer part of the chain.
 */
export interface Path {
  readonly label: string
  readonly outer?: Path
}

/** Where a timer scope's time goes. */
export type Sink = (path: Path, split: Split) => void

export interface StartedScope {
  end(split?: Split): Split
  /** Whether the test that started the scope has ended. */
  isAbandoned(): boolean
}

/**
 * The one copy of the package that keeps the time. Callers have already checked the arguments, and `caller` has the
 * stack of the user's call.
 */
export interface Provider {
  compile<T>(details: CompileDetails, fn: () => T, caller: Error): T
  startCompile(details: CompileDetails, caller: Error): StartedSpan
  record<T>(fn: () => T, kind?: string): Promise<Recording<Awaited<T>>>
  installSource(name: string, option: unknown, eager: boolean | 'auto'): () => void
  startStretch(): () => Split
  /** With `enters`, the code that follows lies inside the scope. */
  startScope(label: string, sink: Sink, enters?: boolean): StartedScope
  runScope<T>(label: string, sink: Sink, fn: () => T): T
  currentSink(): Sink | undefined
  warn(text: string): void
}

/** What the plugin offers the running test file. */
export interface TestCalls {
  expectWithin(args: unknown[]): Promise<unknown> | undefined
  precompile<T>(fn: () => T): Promise<{ value: Awaited<T>; spans: Span[] }>
  currentTiming(): Timing
}

interface Shared {
  /**
   * The first copy to load is the provider, until the plugin's copy takes over. So look the provider up at each call.
   */
  provider?: Provider
  testCalls?: TestCalls
  globalTimer?: object
  readonly listeners: Set<(event: 'start' | 'end', span: Span) => void>
  readonly declaredKinds: Set<string>
}

const realm = globalThis as Record<symbol, Shared | undefined>

export const shared = (realm[Symbol.for('vitest-compile-clock')] ??= { listeners: new Set(), declaredKinds: new Set() })

// Reads V8's trace events. Node and Chromium give the same ones, for all threads. The names of the events are not
// documented. See, for example, `wasm.BaselineFinished` in V8's `src/wasm/module-compiler.cc`.
import type { Interval } from '../../timeline/intervals.js'

export const CATEGORIES = { wasm: 'v8.wasm', js: 'disabled-by-default-v8.compile' }

export interface V8Event {
  name: string
  ph: string
  pid: number
  tid: number
  /** In µs. */
  ts: number
  dur?: number
  args?: { id?: number; name?: string }
}

/** What one thread has compiled. */
export interface ThreadCompiles {
  /** The system's id of the Worker's thread. Absent for the test's own thread. */
  worker?: number
  /** Node's id of that Worker, unless it started before the trace did. */
  threadId?: number
  js: Interval[]
  /** Wasm functions at their first call, and the parts of a module as it streams in. */
  functions: Interval[]
  modules: Interval[]
}

/** Sorts the events of one process into compiles by thread id. `offset` is added to each time, in ms. */
export function compilesByThread(events: V8Event[], offset: number): Map<number, ThreadCompiles> {
  const threads = new Map<number, ThreadCompiles>()
  const of = (tid: number): ThreadCompiles =>
    threads.get(tid) ?? threads.set(tid, { js: [], functions: [], modules: [] }).get(tid)!
  // An async compile goes on in other threads, and its end is marked by its id.
  const unfinished = new Map<number | undefined, Interval>()
  const streaming = new Map<number, number | undefined>()
  for (const { name, ph, tid, ts, dur = 0, args } of events.toSorted((a, b) => a.ts - b.ts)) {
    if (ph !== 'X') continue
    const interval: Interval = [ts / 1000 + offset, (ts + dur) / 1000 + offset]
    if (/^V8\.Compile(?:Code|Script|Eval)$/.test(name)) of(tid).js.push(interval)
    else if (name === 'wasm.CompileLazy' || name === 'wasm.OnBytesReceived') of(tid).functions.push(interval)
    // The download lies between the start of streaming and its finish, so the start gives only the compile's id, and no
    // time.
    else if (name === 'wasm.StartStreamingCompilation') streaming.set(tid, args?.id)
    else if (/^wasm\.(?:SyncCompile|AsyncCompile|FinishStreaming)$/.test(name)) {
      of(tid).modules.push(interval)
      if (name !== 'wasm.SyncCompile') unfinished.set(args?.id ?? streaming.get(tid), interval)
    } else if (name === 'wasm.BaselineFinished' && unfinished.has(args?.id)) {
      const module = unfinished.get(args?.id)!
      module[1] = Math.max(module[1], interval[1])
      unfinished.delete(args?.id)
    }
  }
  return threads
}

/** V8's trace, as Node or a page can have it. */
export interface Trace {
  start(categories: string[]): void
  /** What was compiled since the start, or since the last call. */
  read(): ThreadCompiles[]
  stop(): void
}

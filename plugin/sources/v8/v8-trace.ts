// V8's own record of what it compiled in the middle of running code. It is read as late evidence.
import type { Session } from 'node:inspector'
import type { Clock, LateSpan } from '../../clock/clock.js'
import type { Interval } from '../../clock/intervals.js'
import type { SpanInit } from '../../clock/span.js'
import type { Undo } from '../../util/patch.js'
import { builtin, MONOTONIC_OFFSET, now } from '../../util/realm.js'

interface TraceEvent {
  name: string
  ph: string
  tid: number
  pid: number
  /** In µs, on the clock of `process.hrtime`. */
  ts: number
  dur?: number
}

interface Subject {
  category: string
  events: RegExp
  init: SpanInit
}

const LAZY_WASM: Subject = {
  category: 'v8.wasm',
  events: /^wasm\.CompileLazy$/,
  init: { kind: 'wasm', label: 'Wasm functions, at their first call', counting: 'never' },
}
const JS: Subject = {
  category: 'disabled-by-default-v8.compile',
  events: /^V8\.Compile(?:Code|Script|Eval)$/,
  init: { kind: 'js', label: 'JavaScript', counting: 'never', onlyByName: true },
}

class Trace {
  readonly #clock: Clock
  readonly #session: Session = new (builtin!('inspector').Session)()
  readonly #found = new Map<Subject, Interval[]>()
  #stopSource: Undo | undefined
  /** The main thread's id is the process's on Linux. Elsewhere the trace names it. */
  #mainThread: number | undefined

  constructor(clock: Clock) {
    this.#clock = clock
    this.#session.on('NodeTracing.dataCollected', ({ params }) => this.#collect(params.value as TraceEvent[]))
  }

  add(subject: Subject): Undo {
    this.#change(() => this.#found.set(subject, []))
    return () => this.#change(() => this.#found.delete(subject))
  }

  #change(apply: () => void): void {
    if (this.#found.size) this.#session.post('NodeTracing.stop')
    else this.#connect()
    apply()
    if (this.#found.size) return this.#start()
    this.#stopSource?.()
    this.#session.disconnect()
  }

  #connect(): void {
    this.#session.connect()
    this.#stopSource = this.#clock.addLateSource(() => this.#settle())
  }

  #start(): void {
    const includedCategories = Array.from(this.#found.keys(), ({ category }) => category)
    this.#session.post('NodeTracing.start', { traceConfig: { includedCategories } }, () => {})
  }

  #collect(events: (TraceEvent & { args?: { name?: string } })[]): void {
    this.#mainThread ??= events.find(({ args }) => args?.name === 'JavaScriptMainThread')?.tid
    for (const { name, ph, tid, pid, ts, dur = 0 } of events) {
      // A Worker's compiles do not hold this thread up.
      if (ph !== 'X' || tid !== (this.#mainThread ?? pid)) continue
      const start = ts / 1000 + MONOTONIC_OFFSET
      for (const [subject, intervals] of this.#found) {
        if (subject.events.test(name)) intervals.push([start, start + dur / 1000])
      }
    }
  }

  /** Stopping hands the events over synchronously. */
  #settle(): LateSpan[] {
    const start = now()
    this.#change(() => {})
    const spans = Array.from(this.#found, ([{ init }, intervals]) => ({ init, intervals: intervals.splice(0) }))
    // No code of the test's ran while they were handed over, and there would be none but for its compiles.
    spans.find(({ intervals }) => intervals.length)?.intervals.push([start, now()])
    return spans
  }
}

let trace: Trace | undefined

export function recordTrace(clock: Clock, subject: 'js' | 'lazy wasm'): Undo {
  try {
    trace ??= new Trace(clock)
    return trace.add(subject === 'js' ? JS : LAZY_WASM)
  } catch {
    return () => {} // as under Node's permission model: it stays run time
  }
}

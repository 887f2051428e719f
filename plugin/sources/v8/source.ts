// Finds what V8 compiles where no call can be hooked: in the middle of running code, and in Workers. A `Trace`
// (node-trace.ts in Node) records V8's trace events, and events.ts sorts them into intervals for each thread. The
// `CompileTracer` turns those into spans when the clock asks for late evidence.
import type { Clock, LateSpan, Subscriber } from '../../clock/clock.js'
import { intersection, type Interval, totalOf, union } from '../../timeline/intervals.js'
import { encloses, type Owner } from '../../clock/owner.js'
import type { SpanInit } from '../../clock/span.js'
import type { Undo } from '../../util/patch.js'
import { now } from '../../util/realm.js'
import type { Activity } from '../activity/activity.js'
import { CATEGORIES, type ThreadCompiles, type Trace } from './events.js'

const LAZY_WASM: SpanInit = { kind: 'wasm', label: 'Wasm functions, at their first call', counting: 'never' }
const JS: SpanInit = { kind: 'js', label: 'JavaScript', counting: 'never', onlyByName: true }
/**
 * In ms. A Worker's module that compiled more quickly is not reported as a module. The trace does not have a module's
 * bytes, so a quick one may be one of Emscripten's wrappers or one of Node's own.
 */
const SHORTEST_MODULE = 2
/**
 * Reading the trace takes time. So a read that no verdict needs is skipped until this many times the cost of the last
 * read has passed. `cold` applies while more compiles are likely, and `warm` once a read has found next to none.
 */
const LOOK_AFTER = { cold: 2, warm: 20 }
/** How many of the Workers that tests have started are remembered. */
const MOST_KEPT = 1000

type Subject = keyof typeof CATEGORIES

interface Starter {
  threadId: number | undefined
  time: number
  owner: Owner | undefined
}

/**
 * Each test worker or page has one tracer. Wasm is traced only from the first module or Worker on, so that suites with
 * neither pay nothing.
 */
export class CompileTracer {
  readonly #clock: Clock
  readonly #trace: Trace
  readonly #whileFree: (intervals: Interval[]) => Interval[]
  readonly #subjects = new Set<Subject>()
  readonly #starters: Starter[] = []
  /**
   * Who started each Worker. The key has both the system's id of the thread and Node's, because Windows hands out an
   * ended thread's id again.
   */
  readonly #starterOf = new Map<string, Starter | undefined>()
  #unread: LateSpan[] = []
  #stopSource: Undo | undefined
  #hasUse = false
  #look = { at: 0, cost: 0, isCold: true }

  /** `whileFree` gives the part of some intervals in which the test's thread had nothing to do. */
  constructor(clock: Clock, trace: Trace, whileFree: (intervals: Interval[]) => Interval[]) {
    this.#clock = clock
    this.#trace = trace
    this.#whileFree = whileFree
  }

  watchJs(): Undo {
    this.#set('js', true)
    return () => this.#set('js', false)
  }

  watchWasm(activity: Activity): Undo {
    const begin = (): void => {
      this.#hasUse = this.#look.isCold = true
      this.#set('wasm', true)
    }
    const onWorker = (threadId?: number): void => {
      if (this.#starters.push({ threadId, time: now(), owner: activity.findOwner() }) > MOST_KEPT) {
        this.#starters.shift()
      }
      begin()
    }
    const subscriber: Subscriber = {
      onStart: ({ kind, declared, ignored, late }) => kind === 'wasm' && !declared && !ignored && !late && begin(),
    }
    const stopListening = activity.listen({ onWorker: ({ threadId }) => onWorker(threadId), onPageWorker: onWorker })
    this.#clock.subscribe(subscriber)
    if (this.#hasUse) begin()
    return () => {
      stopListening()
      this.#clock.unsubscribe(subscriber)
      this.#set('wasm', false)
    }
  }

  #set(subject: Subject, isOn: boolean): void {
    if (this.#subjects.has(subject) === isOn) return
    const wasOn = this.#subjects.size > 0
    if (isOn && wasOn) this.#unread = this.#read()
    if (wasOn) this.#trace.stop()
    this.#subjects[isOn ? 'add' : 'delete'](subject)
    if (!this.#subjects.size) return this.#stopSource?.()
    const start = now()
    this.#trace.start(Array.from(this.#subjects, (each) => CATEGORIES[each]))
    this.#look = { at: now(), cost: now() - start, isCold: true }
    if (!wasOn) {
      this.#stopSource = this.#clock.addLateSource((need) =>
        need === 'verdict' || this.#isLookDue() ? this.#read() : undefined,
      )
    }
  }

  #isLookDue(): boolean {
    const { at, cost, isCold } = this.#look
    return now() - at >= cost * LOOK_AFTER[isCold ? 'cold' : 'warm']
  }

  #read(): LateSpan[] {
    const start = now()
    const spans = this.#trace
      .read()
      .flatMap((thread) => (thread.worker === undefined ? this.#ownSpans(thread) : this.#workerSpans(thread)))
    const cost = now() - start
    // The time of the read itself is credited too: no code of the test's ran meanwhile, and only the test's compiles
    // made the read necessary.
    spans.find(({ init }) => !init.inWorker)?.intervals.push([start, now()])
    this.#look = { at: now(), cost, isCold: totalOf(spans.flatMap(({ intervals }) => intervals)) > 2 * cost }
    return [...this.#unread.splice(0), ...spans]
  }

  #ownSpans({ js, functions }: ThreadCompiles): LateSpan[] {
    return [
      { init: LAZY_WASM, intervals: functions },
      { init: JS, intervals: js },
    ].filter(({ intervals }) => intervals.length)
  }

  #workerSpans({ worker, threadId, functions, modules }: ThreadCompiles): LateSpan[] {
    const since = Math.min(functions[0]?.[0] ?? Infinity, modules[0]?.[0] ?? Infinity)
    if (since === Infinity) return []
    // Some threads match no Worker that a test started: a Worker's own Worker, or any Worker in a page, where threads
    // have no id. Such a thread is attributed to the newest Worker that was started before it.
    const isIt = (starter: Starter): boolean => (threadId ? starter.threadId! <= threadId : starter.time <= since)
    const key = `${worker} ${threadId}`
    if (!this.#starterOf.has(key)) this.#starterOf.set(key, this.#starters.findLast(isIt))
    const starter = this.#starterOf.get(key)
    // No test started this thread. The thread of a module loader's hooks is one example.
    if (!starter) return []

    const current = this.#clock.findOwner()
    const isLeftover = starter.owner?.ended === true
    const owner = isLeftover || encloses(starter.owner, current) ? current : starter.owner
    const free = this.#whileFree([...functions, ...modules])
    const spanOf = (label: string, intervals: Interval[], isModule = false): LateSpan => ({
      init: { kind: 'wasm', label, counting: 'never', inWorker: { isModule, isLeftover } },
      intervals: intersection(union(intervals), free),
      isBackground: true,
      worker: { owner, period: { from: intervals[0]![0], to: intervals.at(-1)![1] } },
    })
    return [
      ...modules.map((module) => spanOf("a Worker's Wasm module", [module], module[1] - module[0] >= SHORTEST_MODULE)),
      ...(functions.length ? [spanOf("a Worker's Wasm functions, at their first call", functions)] : []),
    ]
  }
}

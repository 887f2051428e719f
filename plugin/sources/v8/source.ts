// What V8 compiles where no call can be hooked: in the middle of running code, and in Workers. It is late evidence.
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
/** In ms. The trace has no bytes, so a quicker module may be one of Emscripten's wrappers or of Node's own. */
const SHORTEST_MODULE = 2
/**
 * A look that no verdict needs waits until this many times its cost has passed since the last: while more compiles are
 * likely, and once a look has found none.
 */
const LOOK_AFTER = { cold: 2, warm: 20 }
/** Of the Workers that tests have started. */
const MOST_KEPT = 1000

type Subject = keyof typeof CATEGORIES

interface Starter {
  threadId: number | undefined
  time: number
  owner: Owner | undefined
}

/** One for a worker or page. It records only from the first Wasm module or Worker on, so that other suites pay nothing. */
export class CompileTracer {
  readonly #clock: Clock
  readonly #trace: Trace
  readonly #whileFree: (intervals: Interval[]) => Interval[]
  readonly #subjects = new Set<Subject>()
  readonly #starters: Starter[] = []
  /** By the system's id of each Worker's thread and Node's own, as Windows hands an ended thread's id out again. */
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
    // No code of the test's ran while they were handed over, and there would be none but for its compiles.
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
    // A Worker's own Worker, and a thread with no id, as in a page, is taken for the newest one that came before it.
    const isIt = (starter: Starter): boolean => (threadId ? starter.threadId! <= threadId : starter.time <= since)
    const key = `${worker} ${threadId}`
    if (!this.#starterOf.has(key)) this.#starterOf.set(key, this.#starters.findLast(isIt))
    const starter = this.#starterOf.get(key)
    // Such as the thread of a module loader's hooks.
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

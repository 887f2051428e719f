// A `Timer` keeps labelled samples. The provider measures each scope and hands its split to the timer's sink, which
// stores the sample and adds it to the tree of nested scopes in tree.ts. timed.ts has the decorator and the functions
// that find a timer by themselves.
import type { Split } from '../../protocol.js'
import { check, checkOptions, FUNCTION, isRecord, oneOf, PREFIX, type Rule, show, STRING } from '../../util/check.js'
import { brief } from '../../util/format.js'
import { median, sum } from '../../util/numbers.js'
import { type Handle, handle } from '../handle.js'
import { shared, type Sink, type StartedScope } from '../shared.js'
import { alignRows, type Measure, Tree } from './tree.js'

const mean = (values: readonly number[]): number => sum(values) / values.length

/** The population standard deviation, which divides by n. */
function std(values: readonly number[]): number {
  const middle = mean(values)
  return Math.sqrt(mean(values.map((value) => (value - middle) ** 2)))
}

export const REDUCTIONS = {
  mean,
  median,
  min: (values: readonly number[]): number => values.reduce((a, b) => Math.min(a, b)),
  max: (values: readonly number[]): number => values.reduce((a, b) => Math.max(a, b)),
  std,
  sum,
  count: (values: readonly number[]): number => values.length,
}

export type Reduction = keyof typeof REDUCTIONS

export interface MeasureOptions {
  /** @default 'run' */
  measure?: Measure | undefined
}

export interface WaitOptions {
  /** A WebGPU device. Its queue is waited for at both ends, so the result is a promise. */
  gpu?: { queue: { onSubmittedWorkDone(): PromiseLike<unknown> } } | undefined
  /** Waits for any other lazy back end. The function is awaited at both ends, so the result is a promise. */
  sync?: (() => unknown) | undefined
}

/** What a timed call returns: a promise if it has to wait. */
export type Timed<T, Options> = Options extends { gpu: object } | { sync: object } ? Promise<Awaited<T>> : T

export interface Stats {
  mean: number
  std: number
  n: number
}

export const WAIT_RULES: Record<keyof WaitOptions, Rule> = {
  gpu: {
    allows: (value) => typeof (value as WaitOptions['gpu'] | null)?.queue?.onSubmittedWorkDone === 'function',
    wanted: 'a GPUDevice',
  },
  sync: FUNCTION,
}
const MEASURE = oneOf(['run', 'wall', 'compile'])
const REDUCTION = oneOf(Object.keys(REDUCTIONS))
const FINITE_MS: Rule = {
  allows: (value) => Number.isFinite(value) && (value as number) >= 0,
  wanted: 'a finite number of ms, 0 or more',
}

/**
 * Times `fn` as a scope. `sync` and the queue of `gpu` are awaited before the scope starts, and again before it ends.
 */
export function timeWithWaits<T>(label: string, sink: Sink, fn: () => T, { gpu, sync }: WaitOptions): T | Promise<T> {
  if (!gpu && !sync) return shared.provider!.runScope(label, sink, fn)
  async function wait(): Promise<void> {
    await sync?.()
    await gpu?.queue.onSubmittedWorkDone()
  }
  async function runThenWait(): Promise<T> {
    try {
      return await fn()
    } finally {
      await wait()
    }
  }
  return wait().then(() => shared.provider!.runScope(label, sink, runThenWait))
}

function measureOf(options: MeasureOptions = {}): Measure {
  checkOptions("a Timer's reader", options, { measure: MEASURE })
  return options.measure ?? 'run'
}

/** Keeps labelled samples, each split into compile and run time. Readers give run ms unless asked otherwise. */
export class Timer {
  readonly #samples = new Map<string, Split[]>()
  readonly #started = new Map<string, StartedScope>()
  #tree = new Tree()

  readonly #sink: Sink = (path, split) => {
    const { label } = path
    if (!this.#samples.has(label)) this.#samples.set(label, [])
    this.#samples.get(label)!.push(split)
    this.#tree.add(path, split)
  }

  /** @throws Error if `label` is already started. */
  start(label: string): void {
    check('A label', label, STRING)
    const earlier = this.#started.get(label)
    if (earlier && !earlier.isAbandoned()) {
      throw new Error(`${PREFIX} Timer ${show(label)} is already started. Call stop() on it first.`)
    }
    this.#started.set(label, shared.provider!.startScope(label, this.#sink))
  }

  /**
   * Records the time since `start(label)`, and returns it.
   * @throws Error if `label` was not started.
   */
  stop(label: string, options?: MeasureOptions): number {
    const measure = measureOf(options)
    const scope = this.#started.get(label)
    if (!scope) throw new Error(`${PREFIX} Timer ${show(label)} was not started. Call start() on it first.`)
    this.#started.delete(label)
    return scope.end()[measure]
  }

  /** Times `fn`, sync or async, as a scope, and returns what it returns. The time is recorded if it throws, too. */
  time<T, Options extends WaitOptions = object>(label: string, fn: () => T, options?: Options): Timed<T, Options> {
    check('A label', label, STRING)
    check('The second argument of time()', fn, FUNCTION)
    checkOptions('time()', options ?? {}, WAIT_RULES)
    return timeWithWaits(label, this.#sink, fn, options ?? {}) as Timed<T, Options>
  }

  /** Opens a scope that lasts until the handle is disposed. */
  scope(label: string): Handle {
    check('A label', label, STRING)
    const scope = shared.provider!.startScope(label, this.#sink, true)
    return handle(() => scope.end())
  }

  /** Adds a sample of run time that was measured elsewhere. */
  record(label: string, ms: number): void {
    check('A label', label, STRING)
    check(`The time of ${show(label)}`, ms, FINITE_MS)
    shared.provider!.startScope(label, this.#sink).end({ wall: ms, compile: 0, run: ms })
  }

  /** @throws Error if `label` has no sample. So do `latest`, `reduce` and `metrics`. */
  samples(label: string, options?: MeasureOptions): number[] {
    const measure = measureOf(options)
    return this.#splits(label).map((split) => split[measure])
  }

  latest(label: string, options?: MeasureOptions): number {
    return this.#splits(label).at(-1)![measureOf(options)]
  }

  reduce(label: string, options?: MeasureOptions): number
  /** @param op default 'mean'; `std` is the population's */
  reduce(label: string, op?: Reduction, options?: MeasureOptions): number
  reduce(label: string, op: Reduction | MeasureOptions = 'mean', options?: MeasureOptions): number {
    if (isRecord(op)) return this.reduce(label, 'mean', op)
    check('A reduction', op, REDUCTION)
    return REDUCTIONS[op as Reduction](this.samples(label, options))
  }

  /** One reduction for every label. */
  metrics(op?: Reduction, options?: MeasureOptions): Record<string, number>
  metrics(options: { measure: Measure }): Record<string, number>
  /** A reduction for each label. A label that is left out gives its samples. */
  metrics(ops: Record<string, Reduction>, options?: MeasureOptions): Record<string, number | number[]>
  metrics(
    ops: Reduction | Record<string, string> = 'mean',
    options?: MeasureOptions,
  ): Record<string, number | number[]> {
    if (!isRecord(ops)) {
      check('A reduction', ops, REDUCTION)
      return this.#byLabel((label) => this.reduce(label, ops, options))
    }
    if (MEASURE.allows(ops.measure)) return this.metrics('mean', ops)
    const reduced = new Map(
      Object.entries(ops).map(([label, op]) => [label, this.reduce(label, op as Reduction, options)]),
    )
    return this.#byLabel((label) => reduced.get(label) ?? this.samples(label, options))
  }

  stats(options?: MeasureOptions): Record<string, Stats> {
    return this.#byLabel((label) => {
      const samples = this.samples(label, options)
      return { mean: REDUCTIONS.mean(samples), std: REDUCTIONS.std(samples), n: samples.length }
    })
  }

  /**
   * Forgets one label, or all.
   * @throws Error if `label` is unknown.
   */
  reset(label?: string): void {
    if (label === undefined) {
      this.#samples.clear()
      this.#started.clear()
      this.#tree = new Tree()
      return
    }
    if (!this.#started.delete(label)) this.#splits(label)
    this.#samples.delete(label)
    this.#tree.remove(label)
  }

  /** A line for each label with mean ± std, the total compile time and n. */
  table(options?: MeasureOptions): string {
    const stats = this.stats(options)
    const labels = [...this.#samples.keys()]
    const spread = labels.reduce((most, label) => Math.max(most, stats[label]!.std.toFixed(3).length), 0)
    const rows = labels.map((label) => {
      const row = stats[label]!
      const compile = this.reduce(label, 'sum', { measure: 'compile' })
      return [
        brief(label),
        `${row.mean.toFixed(3)} ± ${row.std.toFixed(3).padStart(spread)}`,
        compile.toFixed(3),
        String(row.n),
      ]
    })
    return alignRows([['label', `${measureOf(options)} ms`, 'total compile ms', 'n'], ...rows]).join('\n')
  }

  /** The scopes in a box, each with its share of its parent and its split. */
  tree(options?: MeasureOptions): string {
    return this.#tree.render(measureOf(options))
  }

  #splits(label: string): Split[] {
    const splits = this.#samples.get(label)
    if (splits) return splits
    const known = this.#samples.size
      ? `It has: ${[...this.#samples.keys()].map(show).join(', ')}.`
      : 'Time or record it first.'
    throw new Error(`${PREFIX} The timer has no samples for ${show(label)}. ${known}`)
  }

  #byLabel<T>(read: (label: string) => T): Record<string, T> {
    return Object.fromEntries(Array.from(this.#samples.keys(), (label) => [label, read(label)]))
  }
}

// A test's body, judged against its budgets.
import { bus } from '../clock/bus.js'
import { settleCompiles } from '../clock/gpu-work.js'
import { Gauge } from '../clock/ledger.js'
import { mayBelongTo } from '../clock/owner.js'
import type { LiveSpan } from '../clock/span.js'
import { formatMs } from '../clock/text.js'
import { isNodesOwn } from '../sources/wasm.js'
import { errorText } from '../clock/trace.js'
import { WatchedPromise } from './awaited.js'
import { describeLimit, describeVerdict, Lap, waitForGpu } from './budget.js'
import type { FileRun } from './file-run.js'
import { Longest } from './longest.js'
import { errorAt, listSpans, SHARED_NOTE } from './messages.js'
import { checkMeta, limitOf } from './meta.js'
import type { TaskClock } from './task-clock.js'

/** A block or matcher whose promise has not settled. */
export interface Pending {
  name: string
  origin: Error
  /** The body has ended without it, so it has no one to fail. */
  abandoned?: boolean
}

export class Body {
  /** From `expectWithin(ms)`. */
  called: { budget: number; origin: Error } | undefined
  readonly pending = new Set<Pending>()
  done = false
  /** The errors of matchers that saw too much compiled. The test may have caught them. */
  readonly compileBreaches: Error[] = []
  /** Set if the compile budget was broken, also where the body failed for another reason first. */
  budgetBreach: Error | undefined
  #handedOut: { name: string; promise: WatchedPromise<unknown> }[] = []
  readonly #run: FileRun
  readonly #longest: Longest
  readonly #clock: TaskClock
  #lap: Lap | undefined

  constructor(run: FileRun, longest: Longest, clock: TaskClock) {
    this.#run = run
    this.#longest = longest
    this.#clock = clock
  }

  get #budget(): number {
    return this.called?.budget ?? limitOf(this.#clock.task, 'runBudget', this.#run.options.runBudget)
  }

  get hasBudget(): boolean {
    return this.#budget < Infinity
  }

  /** Brings the clock's `budget` up to date, if the body has one. */
  noteBudget(): void {
    const limit = this.#budget * this.#run.options.budgetScale
    if (!this.done && limit < Infinity) this.#clock.budget = { limit, used: this.#lap?.read().run ?? 0 }
  }

  /** Why the attempt failed for compiling, if it did. Call it once the attempt is over. */
  findCompileBreach(): Error | undefined {
    const reported = (breach: Error): unknown =>
      this.#clock.task.result?.errors?.some(({ message }) => message?.includes(breach.message))
    return this.budgetBreach ?? this.compileBreaches.find(reported)
  }

  /** If `result` rejects and nobody awaits it, the body fails. */
  failUnlessAwaited<T>(name: string, result: Promise<T>): Promise<T> {
    const promise = WatchedPromise.around(result)
    if (this.#handedOut.at(-1)?.promise.awaited) this.#handedOut.pop()
    this.#handedOut.push({ name, promise })
    return promise
  }

  /** `declared` is where the test was declared, which a breach of its `meta` points at. */
  async run(body: () => unknown, declared: Error | undefined): Promise<void> {
    const clock = this.#clock
    const { budgetScale, enforceBudgets } = this.#run.options
    checkMeta(clock.task)
    if (this.hasBudget) await waitForGpu(clock, 0)

    const compileBudget = limitOf(clock.task, 'compileBudget')
    const charged = (span: LiveSpan): boolean =>
      span.kind !== 'transform' && !span.warm && !isNodesOwn(span) && mayBelongTo(span.owner, clock)
    const compiles = compileBudget < Infinity ? bus.ledger.watch(new Gauge(charged)) : undefined
    const lap = (this.#lap = new Lap(clock))
    const readCompiles = compiles && bus.ledger.stretch(compiles)
    const culprits = compiles && new Longest(0)
    const unsubscribe = culprits && bus.subscribe({ onEnd: (span) => charged(span) && culprits.add(span) })
    const findBreach = (): Error | undefined => {
      const compile = readCompiles?.().compile ?? 0
      if (!culprits || compile <= compileBudget * budgetScale || !enforceBudgets) return undefined
      const spans = [...culprits.since(-Infinity), ...[...bus.ledger.live].filter(charged)]
      return errorAt(declared, this.#describeCompiles(compile, compileBudget, spans))
    }
    try {
      await this.#run.asyncOwner.runAs(clock, body)
      const [forgotten] = this.pending
      if (forgotten) {
        throw errorAt(forgotten.origin, [
          `${forgotten.name} was not awaited: it was still running when the test ended. Put await before it.`,
        ])
      }

      for (const { name, promise } of this.#handedOut) {
        if (promise.awaited) continue
        await promise.catch((error: unknown) => {
          throw errorAt(error as Error, [`${name} was not awaited, and failed. Put await before it.`, errorText(error)])
        })
      }

      const budget = this.#budget
      const limit = budget * budgetScale
      if (limit < Infinity) {
        const waiting = waitForGpu(clock, limit, lap.mark)
        if (waiting) await waiting
        const split = lap.read()
        clock.budget = { limit, used: split.run }
        this.done = true
        if (split.run > limit && enforceBudgets) {
          throw errorAt(
            this.called?.origin ?? declared,
            describeVerdict(this.#run, this.#longest, { budget, limit, split, lap }),
          )
        }
      }
      if (!readCompiles) return
      await waitForGpu(clock, 0, lap.mark, settleCompiles)
      const breach = findBreach()
      if (breach) throw breach
    } catch (error) {
      this.budgetBreach = findBreach()
      throw error
    } finally {
      unsubscribe?.()
      this.noteBudget()
      this.done = true
      for (const pending of this.pending) pending.abandoned = true
      lap.close()
      if (compiles) bus.ledger.unwatch(compiles)
    }
  }

  #describeCompiles(compile: number, budget: number, spans: LiveSpan[]): string[] {
    return [
      `Compile time ${formatMs(compile)} is over the compile budget of ${describeLimit(this.#run, budget)} (meta.compileBudget).`,
      ...listSpans(this.#run, 'Longest compiles', spans),
      ...(spans.some(({ owner }) => owner?.shared) ? [SHARED_NOTE] : []),
    ]
  }
}

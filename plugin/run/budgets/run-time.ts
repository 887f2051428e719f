// Measures a stretch by the strict rules of budgets, and words a breach.
import type { GpuWorkKind } from '../../clock/gpu-work.js'
import { rulesOf } from '../../clock/kinds.js'
import type { Stretch } from '../../clock/ledger.js'
import { encloses } from '../../clock/owner.js'
import { Recorder } from '../../clock/recorder.js'
import type { SpanFacts } from '../../clock/span.js'
import { type BudgetReading, describeBudget } from '../../explain/messages.js'
import type { Split, Timing, WaitedSplit } from '../../protocol.js'
import type { Wait } from '../../timeline/timeline.js'
import { type ScopeWatcher, scopeWatchers } from '../../toolkit/provider/scopes.js'
import type { Path } from '../../toolkit/shared.js'
import { Tree } from '../../toolkit/timers/tree.js'
import { debug } from '../../util/debug.js'
import { checkHooksAreOn } from '../../util/guard.js'
import type { Attempt } from '../attempt.js'
import { startDeadline } from '../limits.js'

/** What a check has found. */
export interface Outcome {
  holds: boolean
  /** The outcome depends on a measured time, so it is only a warning where budgets are not enforced. */
  isOfTime?: boolean
  /** Says why the check holds or does not. */
  describe: () => string[]
  /** If the assertion has failed, it could pass with a warm cache. */
  fewerCompilesWouldPass?: boolean
  value?: unknown
  used?: Timing['budget']
}

/** Whether a span is the attempt's own, or that of a suite around it. */
const isOwn = (span: SpanFacts, owner: Attempt): boolean =>
  !span.owner?.shared && !span.inWorker?.isLeftover && encloses(span.owner, owner)

/** Records one run of a body or a function, which starts as the recorder is made. */
export class BudgetRecorder extends Recorder implements ScopeWatcher {
  readonly owner: Attempt
  readonly #waited: Stretch
  #tree: Tree | undefined
  #end: number | undefined

  constructor(owner: Attempt) {
    // Anyone else's span is credited only while it blocks the thread.
    super(owner.clock, { withGpuWait: true, credits: (span) => isOwn(span, owner), creditsBlocking: true, owner })
    this.owner = owner
    this.#waited = owner.context.cpu?.follow(this.stretch, owner, false) ?? this.stretch
    scopeWatchers.add(this)
  }

  /** The split so far, with all late evidence. */
  settle(): WaitedSplit {
    return this.#waited.settle()
  }

  /** What the budget has used so far, without fetching late evidence or a page's latest counts. */
  read(): BudgetReading {
    return this.#strictly(this.#waited.read())
  }

  /** What the budget has used, for a verdict: with late evidence and fresh counts, whose fetching is not charged. */
  async finish(): Promise<BudgetReading> {
    const { cpu } = this.owner.context
    // Only a GPU's hooks tell of the work that a budget has to wait for.
    checkHooksAreOn('The budget', (kind) => rulesOf(kind).onGpu === true)
    const split = this.settle()
    const fetching = cpu?.fetch(split)
    if (!fetching) return this.#strictly(split)
    // The waits are listed before the await. The code was not waiting for what arrives later, such as the next tick of
    // an interval.
    const waits = cpu!.waits.within({ from: this.stretch.start, to: this.stretch.start + split.wall })
    await fetching
    return this.#strictly(cpu!.withLenient(this.stretch.start, split, this.owner), waits)
  }

  #strictly(split: WaitedSplit, waits?: Wait[]): BudgetReading {
    const { cpu, settings } = this.owner.context
    const strict = settings.excuseCpuWait ? cpu?.strict(this.stretch.start, split, waits) : undefined
    return { ...split, used: split.run - (strict?.ms ?? 0), heldBackBy: strict?.heldBackBy }
  }

  onScopeEnd(path: Path, split: Split): void {
    this.#tree ??= new Tree()
    this.#tree.add(path, split)
  }

  override close(): void {
    super.close()
    this.#end ??= this.owner.clock.now()
    scopeWatchers.delete(this)
  }

  /** `budget` is not yet scaled, and `how` says how several samples became `split`. */
  describe(budget: number, split: BudgetReading, how = ''): string[] {
    const { owner, start } = this
    const { wall, compile, run, cpuWait, gpuWait, used } = split
    debug('a budget was judged', {
      budget,
      scale: owner.settings.budgetScale,
      used,
      wall,
      compile,
      run,
      cpuWait,
      gpuWait,
    })
    const longest = owner.clock.file!.longest.since(start, (span) => isOwn(span, owner) || span.owner!.shared)
    const { lines, wasBusy } = describeBudget(owner.context, {
      owner,
      period: { from: start, to: this.#end ?? owner.clock.now() },
      budget,
      split,
      how,
      longest,
      tree: this.#tree?.render(),
    })
    if (wasBusy && owner.isEnforcing && !owner.shared) owner.getLog().saved.failedBusy = true
    return lines
  }
}

/**
 * Waits for the GPU work of the sort `what` that was queued since `mark`. Undefined if there is none. A test waits for
 * no more run time than its timeout or `limit`, whichever is longer.
 */
export function waitForGpu(attempt: Attempt, what: GpuWorkKind, mark = 0, limit = 0): Promise<void> | undefined {
  const { task } = attempt
  const finished = attempt.clock.gpuWork.finish(what, mark)
  if (!finished) return undefined
  const timeout = task.type === 'test' && task.timeout > 0 ? Math.max(task.timeout, limit + 1) : Infinity
  return new Promise((resolve) => {
    const deadline = startDeadline(attempt.context, attempt, timeout, resolve)
    void finished.then(() => deadline.stop()).then(() => resolve())
  })
}

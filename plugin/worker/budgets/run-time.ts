// Measures a stretch by the strict rules of budgets, and words a breach.
import { bus } from '../../clock/bus.js'
import { judgedTime } from '../../clock/cpu-wait.js'
import { Deadline } from '../../clock/deadline.js'
import type { GpuWorkKind } from '../../clock/gpu-work.js'
import { encloses } from '../../clock/owner.js'
import { Recorder } from '../../clock/recorder.js'
import type { LiveSpan } from '../../clock/span.js'
import type { Timing, WaitedSplit } from '../../protocol.js'
import { Math, Promise } from '../../text/builtins.js'
import { formatMs } from '../../text/format.js'
import { type ScopeWatcher, timerState } from '../../toolkit/timers/state.js'
import type { Tree } from '../../toolkit/timers/tree.js'
import type { Attempt } from '../attempt.js'
import { describeCpuWait, describeLimit, hints, listLongest, noteIfShared } from '../messages.js'

/** What a check has found. */
export interface Outcome {
  holds: boolean
  /** A time decided it, so it need not be enforced. */
  isOfTime?: boolean
  /** Says why it holds or does not. */
  describe: () => string[]
  /** If the assertion has failed, it could pass with a warm cache. */
  fewerCompilesWouldPass?: boolean
  value?: unknown
  used?: Timing['budget']
}

/** Records one run of a body or a function. It starts when it is made. */
export class BudgetRecorder extends Recorder implements ScopeWatcher {
  readonly owner: Attempt
  tree: Tree | undefined

  constructor(owner: Attempt) {
    // A span of its own, or of a suite around it. Anyone else's is credited only while it blocks the thread.
    const isOwn = (span: LiveSpan): boolean => !span.owner?.shared && encloses(span.owner, owner)
    super(bus, { owner, credits: isOwn, creditsBlocking: true, ranks: (span) => isOwn(span) || span.owner!.shared })
    this.owner = owner
    timerState.watchers.add(this)
  }

  override close(): void {
    super.close()
    timerState.watchers.delete(this)
  }

  /** `budget` is not yet scaled, and `how` says how several samples became `split`. */
  describe(budget: number, split: WaitedSplit, how = ''): string[] {
    const { settings } = this.owner
    const time = judgedTime(split, settings.excuseCpuWait)
    const verb = time > budget * settings.budgetScale ? 'is over' : 'was expected to be over, but is within'
    return [
      `Run time ${formatMs(time)}${how} ${verb} the budget of ${describeLimit(settings, budget)}. Compile time left out: ${formatMs(split.compile)}.`,
      ...describeCpuWait(split, 'budget', settings.excuseCpuWait),
      ...listLongest(settings, this),
      ...noteIfShared([...this.longest, ...bus.openSpans()]),
      ...hints(settings, this.start),
      ...(this.tree ? ['- Where the time went:', this.tree.render()] : []),
    ]
  }
}

/** Waits for such GPU work since `mark`, if there is any, for no more run time than the task's timeout or `limit`. */
export function waitForGpu(attempt: Attempt, what: GpuWorkKind, mark = 0, limit = 0): Promise<void> | undefined {
  const { task, compileTimeout, excused } = attempt
  const finished = bus.gpuWork.finish(what, mark)
  if (!finished) return undefined
  const timeout = task.type === 'test' && task.timeout > 0 ? Math.max(task.timeout, limit + 1) : Infinity
  return new Promise((resolve) => {
    const deadline = new Deadline({ timeout, compileTimeout, onExpire: resolve, excused }, bus.ledger)
    void finished.then(() => deadline.stop()).then(() => resolve())
  })
}

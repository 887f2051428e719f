// Measures a stretch by the strict rules of budgets, and words a breach.
import { bus } from '../clock/bus.js'
import { Deadline } from '../clock/deadline.js'
import { markGpuWork, settleGpu } from '../clock/gpu-work.js'
import { Gauge } from '../clock/ledger.js'
import { encloses, mayBelongTo, type Owner } from '../clock/owner.js'
import type { LiveSpan } from '../clock/span.js'
import { formatMs } from '../clock/text.js'
import type { Split } from '../protocol.js'
import { type Path, Tree } from '../timers/tree.js'
import type { FileRun } from './file-run.js'
import type { Longest } from './longest.js'
import { hints, listSpans, SHARED_NOTE } from './messages.js'
import type { TaskClock } from './task-clock.js'

/** Those that are being measured, which timer scopes are added to. */
const laps = new Set<Lap>()

export function addScope(owner: Owner | undefined, path: Path, split: Split): void {
  for (const lap of laps) {
    if (mayBelongTo(owner, lap.clock)) (lap.scopes ??= new Tree()).add(path, split)
  }
}

/** A span of the task's own, or of a suite around it. Anyone else's is credited only while it blocks the thread. */
const isOwn = (span: LiveSpan, clock: TaskClock): boolean => !span.owner?.shared && encloses(span.owner, clock)

/** One run of a body or a block. It starts when it is made. */
export class Lap {
  readonly clock: TaskClock
  readonly start: number
  readonly read: () => Split
  /** GPU work from this mark on is the lap's. */
  readonly mark = markGpuWork()
  scopes: Tree | undefined
  readonly #gauge: Gauge<LiveSpan>

  constructor(clock: TaskClock) {
    this.clock = clock
    this.#gauge = bus.ledger.watch(new Gauge((span) => isOwn(span, clock), true))
    this.start = bus.ledger.now()
    this.read = bus.ledger.stretch(this.#gauge)
    laps.add(this)
  }

  close(): void {
    bus.ledger.unwatch(this.#gauge)
    laps.delete(this)
  }
}

/** Waits for the GPU work since `mark`, if any, for no more run time than the task's timeout or `limit`. */
export function waitForGpu(
  { task, compileTimeout }: TaskClock,
  limit: number,
  mark = 0,
  settle = settleGpu,
): Promise<void> | undefined {
  const settled = settle(mark)
  if (!settled) return undefined
  const timeout = task.type === 'test' && task.timeout > 0 ? Math.max(task.timeout, limit + 1) : Infinity
  return new Promise((resolve) => {
    const deadline = new Deadline({ timeout, compileTimeout, onExpire: resolve }, bus.ledger)
    void settled.then(() => deadline.stop()).then(() => resolve())
  })
}

export interface Verdict {
  /** Before scaling. */
  budget: number
  limit: number
  split: Split
  lap: Lap
}

export function describeLimit({ options }: FileRun, budget: number): string {
  const limit = `${Number((budget * options.budgetScale).toFixed(3))}ms`
  return options.budgetScale === 1 ? limit : `${limit} (${budget}ms × budgetScale ${options.budgetScale})`
}

export function describeVerdict(
  run: FileRun,
  longest: Longest,
  { budget, limit, split, lap }: Verdict,
  how = '',
): string[] {
  const { clock, start, scopes } = lap
  const verb = split.run > limit ? 'is over' : 'was expected to be over, but is within'
  const isShared = (span: LiveSpan): boolean => span.owner?.shared === true
  return [
    `Run time ${formatMs(split.run)}${how} ${verb} the budget of ${describeLimit(run, budget)}. Compile time left out: ${formatMs(split.compile)}.`,
    ...listSpans(
      run,
      'Longest compiles',
      longest.since(start, (span) => isOwn(span, clock) || isShared(span)),
    ),
    ...(longest.since(start, isShared).length || [...bus.ledger.live].some(isShared) ? [SHARED_NOTE] : []),
    ...hints(run, start),
    ...(scopes ? ['- Where the time went:', scopes.render()] : []),
  ]
}

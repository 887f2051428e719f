// In a worker or page: follows the code that runs under no timeout, and says where it is once it has stalled.
import type { WorkerContext } from '../context.js'
import { describeAwaits, findAwaits } from '../explain/awaits.js'
import type { Stall } from '../protocol.js'
import { now } from '../util/realm.js'
import { unfinishedModules } from '../vitest/modules.js'
import type { Task } from '../vitest/types.js'
import { describePlace, nextLookAt } from './stall.js'

/** The async function of Vitest's runner that awaits all of a file. See packages/runner/src/run.ts in Vitest. */
const RUNS_THE_FILE = 'startTests'

async function locate({ inspector, clock, settings: { root } }: WorkerContext): Promise<string[]> {
  const awaits = await findAwaits(inspector, { awaiter: RUNS_THE_FILE })
  const lines = typeof awaits === 'object' ? describeAwaits(awaits, (site) => clock.sites.sourceOf(site), root) : []
  return describePlace(lines, unfinishedModules(Reflect.get(globalThis, '__vitest_worker__')), root)
}

/** The phases of one test file. A new one begins with each import and each test, and as a task or a limit ends. */
export class Phases {
  readonly #context: WorkerContext
  readonly #file: Task
  /** The words that go before a task's name in a message. */
  #words = 'The import of'
  #count = 0
  #since = now()
  #look: Pick<Stall, 'lookedAt' | 'where'> = {}
  readonly #tests = new Set<Task>()
  /**
   * The tasks that have a hook with a timeout of 0. Such a hook cannot be told from a fixture's teardown, so no phase
   * is limited until these tasks end.
   */
  readonly #exempt = new Set<Task>()

  constructor(context: WorkerContext, file: Task) {
    this.#context = context
    this.#file = file
  }

  next(words = this.#words): void {
    this.#words = words
    this.#count++
    this.#since = now()
    this.#look = {}
  }

  onTestStart(test: Task): void {
    this.#tests.add(test)
    this.next()
  }

  exempt(task: Task): void {
    this.#exempt.add(task)
  }

  get hasUntimedHook(): boolean {
    return this.#exempt.size > 0
  }

  onTaskEnd(task: Task): void {
    this.#tests.delete(task)
    this.#exempt.delete(task)
    this.next()
  }

  /** What the watchdog is told while no limit is running. */
  get stall(): Stall | undefined {
    if (this.hasUntimedHook) return undefined
    const [task = this.#file] = this.#tests
    return {
      count: this.#count,
      phase: this.#words,
      taskId: task.id,
      limit: this.#context.settings.stallTimeout,
      ...this.#look,
    }
  }

  /**
   * Finds out where the phase is waiting, if it is old enough for a notice or for its limit. Call this now and then
   * while no limit is running. `onNews` is called as the search begins, and again as it ends.
   */
  async lookIfDue(onNews: () => void): Promise<void> {
    const { stall } = this
    const age = now() - this.#since
    if (!stall || age < nextLookAt(stall.lookedAt ?? 0, stall.limit) || this.#context.inspector.isOpen()) return
    const look: Pick<Stall, 'lookedAt' | 'where'> = (this.#look = { lookedAt: age })
    onNews()
    look.where = await locate(this.#context).catch(() => [])
    onNews()
  }
}

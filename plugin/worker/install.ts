// Sets the plugin up in a test worker or page. The setup file calls this for each test file.
import { bus } from '../clock/bus.js'
import type { CpuWait } from '../cpu/cpu-wait.js'
import { Activity } from '../sources/activity.js'
import { Patches, type Undo } from '../platform/patch.js'
import { builtin, notices } from '../platform/realm.js'
import { shared } from '../platform/shared.js'
import { WORKER_OPTIONS, type WorkerSettings } from '../protocol.js'
import type { LoadWatcher, Neighbours, Source, SourceContext } from '../sources/source.js'
import { hookSource, installSource, wantedSources } from '../sources/table.js'
import { Error, Object } from '../text/builtins.js'
import { PREFIX } from '../text/check.js'
import { errorText, relativePath } from '../text/format.js'
import { becomeProvider } from '../toolkit/provider/provide.js'
import { pauseSnapshotPolls, pauseTestingLibrary } from '../vitest/other-waits.js'
import { hostPathOf } from '../vitest/page.js'
import { useChaiOf } from '../vitest/poll-errors.js'
import { followTasks, type Runner } from '../vitest/runner.js'
import { findRunner, selfCheck } from '../vitest/self-check.js'
import type { Limit, Timeouts } from '../vitest/timeouts.js'
import { currentFile, type VitestApi } from '../vitest/types.js'
import { createTimeouts } from '../vitest/worker-adapter.js'
import type { Attempt } from './attempt.js'
import { profileFile } from './file-profile.js'
import { FileSession } from './file-session.js'
import { addMatchers } from './matchers.js'
import { FileEvents } from './task-events.js'
import { TestApi } from './test-api.js'
import { startLimit } from './timeouts.js'

/** What differs between Node and a page. */
export interface Place {
  /** It is called once for each worker, before its first file starts. */
  prepare(worker: { settings: WorkerSettings; hooks: Patches; activity: Activity }): CpuWait | undefined
  /** What it adds to `forFile` is undone as the file ends. */
  startFile(file: string, forFile: Patches): Promise<{ namesBudget: boolean } | undefined>
  neighbours?: Neighbours
  watchTransforms(runner: object, labelOf: (url: string) => string): Undo
  watchLoads?(runner: object, watcher: LoadWatcher): Undo
}

const PROCESS_HOOKS = Symbol.for('vitest-compile-clock.hooks')

/** The vm pools give each file a new realm in the same process, where the last one's hooks would live on. */
function replaceProcessHooks(): Patches {
  const process = (builtin?.('process') ?? {}) as { [PROCESS_HOOKS]?: Undo }
  process[PROCESS_HOOKS]?.()
  const hooks = new Patches()
  Object.defineProperty(process, PROCESS_HOOKS, { value: hooks.undo, configurable: true })
  return hooks
}

function sourceContext(
  { sources, eager, root }: WorkerSettings,
  runner: Runner,
  place: Place,
  activity: Activity,
): SourceContext {
  const labelOf = (url: string): string => relativePath(root, url.startsWith('/') ? hostPathOf(url, root) : url)
  return {
    eager,
    option: true,
    vitest: {
      sources,
      activity,
      neighbours: place.neighbours,
      watchTransforms: () => place.watchTransforms(runner, labelOf),
      watchLoads: (watcher) => place.watchLoads!(runner, watcher),
    },
  }
}

function hookSources(during: Source['during'], context: SourceContext): Undo {
  return new Patches().allOrNone((all) => {
    for (const name of wantedSources(during, context.vitest!.sources)) all.add(hookSource(name, context))
  }).undo
}

/** A global may be frozen, which must not stop the tests. */
function hookRealm(hooks: Patches, context: SourceContext): void {
  for (const name of wantedSources('always', context.vitest!.sources)) {
    try {
      hooks.add(hookSource(name, context))
    } catch (error) {
      console.warn(
        `${errorText(error)} So ${name} compiles count as run time. Set sources: { ${name}: false } to accept that.`,
      )
    }
  }
  try {
    hooks.add(hookSources('worker', context))
  } catch {
    // That costs only the credit for other pages' compiles.
  }
}

/** What lasts from one test file to the next under `isolate: false`. */
class TestWorker {
  #api!: TestApi
  #session!: FileSession
  #events!: FileEvents
  readonly #timeouts: Timeouts
  readonly #watched = new WeakSet<Runner>()
  readonly #followed = new WeakSet<Runner>()
  readonly #hooks = replaceProcessHooks()
  readonly #place: Place
  readonly #activity = new Activity(bus)
  #cpu: CpuWait | undefined
  #ready = false

  constructor(vitestMajor: number, place: Place) {
    this.#place = place
    this.#timeouts = createTimeouts(vitestMajor, (role, ms, onExpire) =>
      startLimit(this.#session.owners, role, ms, onExpire),
    )
  }

  async startFile(vitest: VitestApi, settings: WorkerSettings): Promise<void> {
    this.#timeouts.takeOverTimers(settings.pool)
    const runner = await findRunner(vitest, this.#timeouts)
    if (!this.#watched.has(runner)) this.#timeouts.watchRunner(runner)
    this.#watched.add(runner)
    const context = sourceContext(settings, runner, this.#place, this.#activity)
    if (!this.#ready) await this.#setUp(vitest, settings, context)

    const file = currentFile(vitest)
    const cpu = this.#cpu
    const forFile = new Patches()
    const source = await this.#place.startFile(file.filepath, forFile)
    cpu?.startFile()
    if (source?.namesBudget || settings.reference || settings.runBudget !== undefined) cpu?.waits.watch()
    const endProfile = settings.explain && (await profileFile(settings))
    this.#session = new FileSession(file, { settings, cpu, activity: this.#activity })
    this.#api = new TestApi(this.#session.owners)
    const pause = (ms: number, onExpire: () => void): Limit => startLimit(this.#session.owners, 'poll', ms, onExpire)
    pauseTestingLibrary(pause)
    pauseSnapshotPolls(runner, pause)
    forFile.add(() => cpu?.waits.stop())
    forFile.add(hookSources('file', context))
    const hookTestSources = (): Undo => {
      pauseTestingLibrary(pause) // a setup file may have made the DOM
      forFile.add(hookSources('tests', context))
      return forFile.undo
    }
    this.#events = new FileEvents(this.#session, this.#api, hookTestSources, endProfile)
    // Last, because Vitest goes on to the file's suite even if its set-up has failed.
    if (!this.#followed.has(runner)) followTasks(runner, vitest, this.#timeouts, () => this.#events)
    this.#followed.add(runner)
  }

  async #setUp(vitest: VitestApi, settings: WorkerSettings, context: SourceContext): Promise<void> {
    await selfCheck(vitest, this.#timeouts)
    // A span that opens before the first file has no owner.
    const findOwner = (): Attempt | undefined => (this.#session as FileSession | undefined)?.owners.find()
    this.#cpu = this.#place.prepare({ settings, hooks: this.#hooks, activity: this.#activity })
    this.#ready = true
    bus.findOwner = findOwner
    bus.subscribe({
      onStart: (span) => (span.owner as Attempt | undefined)?.onSpanStart(span),
      onEnd: (span) => span.owner && this.#session.onSpanEnd(span),
    })
    becomeProvider(installSource)
    shared.testCalls = {
      expectWithin: (args) => this.#api.expectWithin(args),
      precompile: (fn) => this.#api.precompile(fn),
      currentTiming: () => this.#api.currentTiming(),
    }
    notices.collected = true
    useChaiOf(vitest)
    addMatchers(vitest, () => this.#api)
    hookRealm(this.#hooks, context)
  }
}

/** On the realm, because Vite evaluates this module again for each file where the package is linked. */
const WORKER = Symbol.for('vitest-compile-clock.worker')

export async function install(vitest: VitestApi, createPlace: () => Place | Promise<Place>): Promise<void> {
  const settings = vitest.inject(WORKER_OPTIONS as never) as WorkerSettings | undefined
  if (!settings) {
    throw new Error(
      `${PREFIX} Its setup file ran without the plugin. Add compileClock() to \`plugins\`, and nothing to \`setupFiles\`.`,
    )
  }
  const realm = globalThis as { [WORKER]?: TestWorker }
  realm[WORKER] ??= new TestWorker(settings.vitestMajor, await createPlace())
  await realm[WORKER].startFile(vitest, settings)
}

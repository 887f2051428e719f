// Sets the plugin up in a test worker or page. The setup file calls this for each test file.
import { measureForBaseline } from '../baseline/in-worker.js'
import { WorkerProgress } from '../blocked/progress.js'
import { Clock } from '../clock/clock.js'
import type { WorkerContext } from '../context.js'
import type { CpuWait } from '../cpu/cpu-wait.js'
import { HangNotes } from '../explain/held-promises.js'
import { WORKER_OPTIONS, type WorkerSettings } from '../protocol.js'
import type { Attempt } from '../run/attempt.js'
import { FileSession } from '../run/file-session.js'
import { startLimit } from '../run/limits.js'
import { addMatchers } from '../run/matchers.js'
import { FileEvents } from '../run/task-events.js'
import { TestApi } from '../run/test-api.js'
import { Activity } from '../sources/activity/activity.js'
import type { LoadWatcher, Neighbours, Source, SourceContext } from '../sources/source.js'
import { hookSource, wantedSources } from '../sources/table.js'
import type { Trace } from '../sources/v8/events.js'
import { CompileTracer } from '../sources/v8/source.js'
import { becomeProvider } from '../toolkit/provider/provide.js'
import { shared } from '../toolkit/shared.js'
import type { SourceMaps } from '../util/call-site.js'
import { PREFIX } from '../util/check.js'
import { setDebug } from '../util/debug.js'
import { errorText, relativePath } from '../util/format.js'
import type { Inspector } from '../util/inspector.js'
import { notices } from '../util/notices.js'
import { Patches, type Undo } from '../util/patch.js'
import { builtin } from '../util/realm.js'
import { hostPathOf } from '../vitest/browser/page.js'
import { pauseSnapshotPolls, testingLibraryPauser } from '../vitest/other-waits.js'
import { followImports, followTasks, type Runner } from '../vitest/runner.js'
import { findRunner, selfCheck } from '../vitest/self-check.js'
import type { Limit, Timeouts } from '../vitest/timeouts.js'
import { currentFile, type File, type VitestApi } from '../vitest/types.js'
import { Vitest4Timeouts } from '../vitest/v4/timeouts.js'
import { Vitest5Timeouts } from '../vitest/v5-timeouts.js'

/** What differs between Node and a page. */
export interface Place {
  inspector: Inspector
  sourceMaps?: SourceMaps
  neighbours?: Neighbours
  progress: WorkerProgress
  openHangNotes?(folder: string | undefined): HangNotes
  openTrace(clock: Clock): Trace | undefined
  watchImports?(context: WorkerContext): Undo
  /** Called once for each worker, before its first file starts. */
  prepare(clock: Clock, activity: Activity, hooks: Patches): CpuWait | undefined
  /** Called for each file. Whatever is added to `forFile` is undone as the file ends. */
  startFile(
    file: File,
    context: WorkerContext,
    runner: Runner,
    forFile: Patches,
  ): Promise<{ namesBudget: boolean } | undefined>
  watchTransforms(clock: Clock, runner: object, labelOf: (url: string) => string): Undo
  watchLoads?(clock: Clock, runner: object, watcher: LoadWatcher): Undo
}

const TIMEOUTS = { 4: Vitest4Timeouts, 5: Vitest5Timeouts }
const PROCESS_HOOKS = Symbol.for('vitest-compile-clock.hooks')

/** The vm pools give each file a new realm in the same process, where the last one's hooks would live on. */
function replaceProcessHooks(): Patches {
  const process = (builtin?.('process') ?? {}) as { [PROCESS_HOOKS]?: Undo }
  process[PROCESS_HOOKS]?.()
  const hooks = new Patches()
  Object.defineProperty(process, PROCESS_HOOKS, { value: hooks.undo, configurable: true })
  return hooks
}

function sourceContext(context: WorkerContext, runner: Runner, place: Place, tracer?: CompileTracer): SourceContext {
  const { settings, clock, activity } = context
  const { sources, eager, root } = settings
  const labelOf = (url: string): string => relativePath(root, url.startsWith('/') ? hostPathOf(url, root) : url)
  return {
    clock,
    eager,
    option: true,
    vitest: {
      sources,
      activity,
      tracer,
      watchPageImports: () => place.watchImports!(context),
      neighbours: place.neighbours,
      watchTransforms: () => place.watchTransforms(clock, runner, labelOf),
      watchLoads: (watcher) => place.watchLoads!(clock, runner, watcher),
    },
  }
}

function hookSources(during: Source['during'], context: SourceContext): Undo {
  return new Patches().allOrNone((all) => {
    for (const name of wantedSources(during, context.vitest!.sources)) all.add(hookSource(name, context))
  }).undo
}

/** Hooks the sources that last as long as the realm. A global may be frozen, which must not stop the tests. */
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
    // Without these sources, only the credit for other pages' compiles is lost.
  }
}

/** What lasts from one test file to the next under `isolate: false`. */
class TestWorker {
  readonly #place: Place
  readonly #clock: Clock
  readonly #timeouts: Timeouts
  readonly #watched = new WeakSet<Runner>()
  readonly #followed = new WeakSet<Runner>()
  readonly #hooks = replaceProcessHooks()
  readonly #pause = (ms: number, onExpire: () => void): Limit =>
    startLimit(this.#file!.session.owners, 'poll', ms, onExpire)
  readonly #pauseTestingLibrary = testingLibraryPauser(this.#pause)
  #parts: Omit<WorkerContext, 'settings'> | undefined
  #tracer: CompileTracer | undefined
  #file: { session: FileSession; api: TestApi; events: FileEvents } | undefined

  constructor(vitestMajor: number, place: Place) {
    this.#place = place
    this.#clock = new Clock({ currentFile: () => this.#file?.session.testFile, sourceMaps: place.sourceMaps })
    this.#timeouts = new TIMEOUTS[vitestMajor as keyof typeof TIMEOUTS]((role, ms, onExpire) =>
      startLimit(this.#file!.session.owners, role, ms, onExpire),
    )
  }

  async startFile(vitest: VitestApi, settings: WorkerSettings): Promise<void> {
    notices.collected = true
    this.#timeouts.takeOverTimers(settings.pool)
    const runner = await findRunner(vitest, this.#timeouts)
    if (!this.#watched.has(runner)) this.#timeouts.watchRunner(runner)
    this.#watched.add(runner)
    const isFirst = !this.#parts
    const context = {
      ...(this.#parts ??= await this.#setUp(vitest)),
      settings,
      hangNotes: this.#place.openHangNotes?.(settings.hangNotes),
    }
    const sources = sourceContext(context, runner, this.#place, this.#tracer)
    if (isFirst) hookRealm(this.#hooks, sources)

    const file = currentFile(vitest)
    const { cpu } = context
    const forFile = new Patches()
    const source = await this.#place.startFile(file, context, runner, forFile)
    // Where Vitest's own timers still run, the plugin sees no limit, and would take any long test for a stall.
    if (!this.#timeouts.answersLastCheck) context.progress.onUntimedHook(file)
    cpu?.startFile()
    if (source?.namesBudget || settings.reference || settings.runBudget !== undefined) cpu?.waits.watch()
    forFile.add(() => cpu?.waits.stop())
    const onFileEnd = settings.reference && (await measureForBaseline(context))
    const hookTestSources = (): Undo => {
      this.#pauseTestingLibrary() // a setup file may have made the DOM
      forFile.add(hookSources('tests', sources))
      return forFile.undo
    }
    const session = new FileSession(file, context, this.#file !== undefined)
    const api = new TestApi(session.owners)
    this.#file = { session, api, events: new FileEvents(session, api, hookTestSources, onFileEnd) }
    this.#pauseTestingLibrary()
    pauseSnapshotPolls(runner, this.#pause)
    forFile.add(hookSources('file', sources))
    // This comes last, because Vitest goes on to the file's suite even if the set-up above has failed.
    if (!this.#followed.has(runner)) {
      followTasks(
        runner,
        vitest,
        this.#timeouts,
        () => this.#file!.events,
        () => this.#place.progress.onResultsSent(),
      )
      followImports(runner, (setupFile) =>
        this.#place.progress.onImport(setupFile && relativePath(settings.root, setupFile)),
      )
    }
    this.#followed.add(runner)
  }

  async #setUp(vitest: VitestApi): Promise<Omit<WorkerContext, 'settings'>> {
    await selfCheck(vitest, this.#timeouts)
    const clock = this.#clock
    const api = (): TestApi => this.#file!.api
    const activity = new Activity(clock)
    const cpu = this.#place.prepare(clock, activity, this.#hooks)
    clock.subscribe({
      onStart: (span) => (span.owner as Attempt | undefined)?.onSpanStart(span),
      onEnd: (span) => span.owner && this.#file!.session.onSpanEnd(span),
    })
    becomeProvider(clock, hookSource)
    shared.testCalls = {
      expectWithin: (args) => api().expectWithin(args),
      precompile: (fn) => api().precompile(fn),
      currentTiming: () => api().currentTiming(),
    }
    addMatchers(vitest, api)
    const { inspector, progress } = this.#place
    const trace = this.#place.openTrace(clock)
    this.#tracer = trace && new CompileTracer(clock, trace, (intervals) => cpu?.whileFree(intervals) ?? [])
    return {
      clock,
      activity,
      cpu,
      inspector,
      progress,
      seesWorkers: trace !== undefined,
    }
  }
}

/** The worker is kept on `globalThis`, as Vite evaluates this module again for each file if the package is linked. */
const WORKER = Symbol.for('vitest-compile-clock.worker')

export async function install(
  vitest: VitestApi,
  createPlace: (settings: WorkerSettings) => Place | Promise<Place>,
): Promise<void> {
  const settings = vitest.inject(WORKER_OPTIONS as never) as WorkerSettings | undefined
  if (!settings) {
    throw new Error(
      `${PREFIX} Its setup file ran without the plugin. Add compileClock() to \`plugins\`, and nothing to \`setupFiles\`.`,
    )
  }
  setDebug(settings.printsDebug)
  const realm = globalThis as { [WORKER]?: TestWorker }
  realm[WORKER] ??= new TestWorker(settings.vitestMajor, await createPlace(settings))
  await realm[WORKER].startFile(vitest, settings)
}

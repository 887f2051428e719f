// Sets the plugin up in a test worker or page. The setup file calls this for each test file.
import { bus } from '../clock/bus.js'
import { rulesOf } from '../clock/kinds.js'
import { Patches, type Undo } from '../platform/patch.js'
import { builtin, notices, platform } from '../platform/realm.js'
import { registry } from '../platform/registry.js'
import { WORKER_OPTIONS, type WorkerSettings } from '../protocol.js'
import { watchNeighbours } from '../sources/gpu-process/neighbours.js'
import type { VitestHooks } from '../sources/source.js'
import { hookSource, sourceNames } from '../sources/table.js'
import { watchLazyWasm } from '../sources/v8-events.js'
import { watchWorkers } from '../sources/workers.js'
import { Error, Object } from '../text/builtins.js'
import { PREFIX } from '../text/check.js'
import { errorText, relativePath } from '../text/format.js'
import { bridgeFirstRelease } from '../toolkit/first-release.js'
import { pauseBrowserActions } from '../vitest/actions.js'
import { watchNodeLoads } from '../vitest/loads.js'
import { pauseSnapshotPolls, pauseTestingLibrary } from '../vitest/other-waits.js'
import { hostPathOf, neighboursOf, type PageApi, pageSourceMaps, watchPageTransforms } from '../vitest/page.js'
import { followTasks, type Runner } from '../vitest/runner.js'
import { findRunner, selfCheck } from '../vitest/self-check.js'
import { type Limit, Timeouts } from '../vitest/timeouts.js'
import { watchNodeTransforms } from '../vitest/transform-node.js'
import { currentFile, runningVitest, type VitestApi } from '../vitest/types.js'
import { createTimeouts } from '../vitest/worker-adapter.js'
import type { Attempt } from './attempt.js'
import { countCpuWait } from './cpu-wait.js'
import { FileSession } from './file-session.js'
import { addMatchers } from './matchers.js'
import { FileEvents } from './task-events.js'
import { TestApi } from './test-api.js'
import { startCountdown, startLimit } from './timeouts.js'

const PROCESS_HOOKS = Symbol.for('vitest-compile-clock.hooks')

/** The vm pools give each file a new realm in the same process, where the last one's hooks would live on. */
function replaceProcessHooks(): Patches {
  const process = (builtin?.('process') ?? {}) as { [PROCESS_HOOKS]?: Undo }
  process[PROCESS_HOOKS]?.()
  const hooks = new Patches()
  Object.defineProperty(process, PROCESS_HOOKS, { value: hooks.undo, configurable: true })
  return hooks
}

function hookRealm(hooks: Patches, { sources, eager, project }: WorkerSettings, page: PageApi | undefined): void {
  for (const name of sourceNames('always')) {
    try {
      if (sources[name]) hooks.add(hookSource(name, { eager, option: true }))
    } catch (error) {
      console.warn(
        `${errorText(error)} So ${name} compiles count as run time. Set sources: { ${name}: false } to accept that.`,
      )
    }
  }
  try {
    hooks.add(watchWorkers())
    const gpuKinds = sourceNames().filter((name) => sources[name] && rulesOf(name).onGpu)
    if (page && gpuKinds.length) hooks.add(watchNeighbours(neighboursOf(page, project), gpuKinds))
  } catch {
    // A frozen global costs only a hint in a timeout's message, or the credit for other pages' compiles.
  }
}

function hookWhileTestsRun({ sources, eager, root }: WorkerSettings, runner: Runner, page: PageApi | undefined): Undo {
  const labelOf = (url: string): string => relativePath(root, url.startsWith('/') ? hostPathOf(url, root) : url)
  const vitest: VitestHooks = {
    watchTransforms: () => (page ? watchPageTransforms(page, labelOf) : watchNodeTransforms(runner, labelOf)),
    watchLoads: (watcher) => watchNodeLoads(runner, watcher),
  }
  return new Patches().allOrNone((all) => {
    for (const name of sourceNames('tests')) {
      if (sources[name]) all.add(hookSource(name, { eager, option: true, vitest }))
    }
  }).undo
}

/** What lasts from one test file to the next under `isolate: false`. */
export class TestWorker {
  api!: TestApi
  #session!: FileSession
  #events!: FileEvents
  readonly #timeouts: Timeouts
  readonly #runners = new WeakSet<object>()
  readonly #hooks = replaceProcessHooks()
  #ready = false

  constructor(vitestMajor: number) {
    this.#timeouts = createTimeouts(vitestMajor, (role, ms, onExpire) =>
      startLimit(this.#session.owners, role, ms, onExpire),
    )
    this.#hooks.add(countCpuWait())
  }

  async startFile(vitest: VitestApi, settings: WorkerSettings, page: PageApi | undefined): Promise<void> {
    this.#timeouts.takeOverTimers(settings.pool)
    const runner = await findRunner(vitest, this.#timeouts)
    if (!this.#runners.has(runner)) {
      this.#runners.add(runner)
      this.#timeouts.watchRunner(runner)
      followTasks(runner, vitest, this.#timeouts, () => this.#events)
    }
    this.#session = new FileSession(currentFile(vitest), settings)
    this.api = new TestApi(this.#session.owners)
    const pause = (ms: number, onExpire: () => void): Limit => startLimit(this.#session.owners, 'poll', ms, onExpire)
    pauseTestingLibrary(pause)
    pauseSnapshotPolls(runner, pause)
    const stopLazyWasm = settings.sources.wasm && settings.eager !== true ? watchLazyWasm() : undefined
    this.#events = new FileEvents(this.#session, this.api, () => {
      pauseTestingLibrary(pause) // a setup file may have made the DOM
      const undo = hookWhileTestsRun(settings, runner, page)
      return () => [undo(), stopLazyWasm?.()]
    })
    if (this.#ready) return

    await selfCheck(vitest, this.#timeouts)
    this.#ready = true
    bus.findOwner = () => this.#session.owners.find()
    bus.subscribe({
      onStart: (span) => (span.owner as Attempt | undefined)?.onSpanStart(span),
      onEnd: (span) => this.#session.onSpanEnd(span),
    })
    bridgeFirstRelease(() => this.api)
    notices.collected = true
    if (page) platform.mapToSource = pageSourceMaps(page, settings.root)
    if (page) pauseBrowserActions(page, () => startCountdown(this.#session.owners))
    addMatchers(vitest, () => this.api)
    hookRealm(this.#hooks, settings, page)
  }
}

export async function install(vitest = runningVitest(), page?: PageApi): Promise<void> {
  const settings = vitest.inject(WORKER_OPTIONS as never) as WorkerSettings | undefined
  if (!settings) {
    throw new Error(
      `${PREFIX} Its setup file ran without the plugin. Add compileClock() to \`plugins\`, and nothing to \`setupFiles\`.`,
    )
  }
  await (registry.worker ??= new TestWorker(settings.vitestMajor)).startFile(vitest, settings, page)
}

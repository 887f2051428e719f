// Sets the plugin up in a test worker or page. The setup file calls this for each test file.
import { bus } from '../clock/bus.js'
import { sourceMaps } from '../clock/call-site.js'
import { PREFIX } from '../clock/check.js'
import { watchedKinds } from '../clock/kinds.js'
import { notices } from '../clock/notices.js'
import { Patches, type Undo } from '../clock/patch.js'
import { builtin, shared } from '../clock/realm.js'
import { errorText } from '../clock/trace.js'
import { type PageApi, pageSourceMaps, pathOf, watchPageTransforms } from '../internals/page.js'
import { followTasks } from '../internals/runner.js'
import { findRunner, selfCheck } from '../internals/self-check.js'
import { Timeouts } from '../internals/timeouts.js'
import { watchNodeTransforms } from '../internals/transform-node.js'
import { currentFile, type VitestApi } from '../internals/vitest.js'
import { WORKER_OPTIONS, type WorkerOptions } from '../protocol.js'
import { hookWasm } from '../sources/wasm.js'
import { hookWebGl } from '../sources/webgl.js'
import { hookWebGpu } from '../sources/webgpu.js'
import { watchWorkers } from '../sources/workers.js'
import { scopes } from '../timers/scope.js'
import { slot } from './api.js'
import { addScope } from './budget.js'
import { addMatchers } from './matchers.js'
import { relativePath } from './paths.js'
import { Session } from './session.js'

const SOURCES = { webgpu: hookWebGpu, webgl: hookWebGl, wasm: hookWasm }
const PROCESS_HOOKS = Symbol.for('vitest-compile-clock.hooks')

function hookSources({ sources, eager }: WorkerOptions): void {
  // The vm pools give each file a new realm in the same process, where the last one's hooks would live on.
  const process = (builtin?.('process') ?? {}) as { [PROCESS_HOOKS]?: Undo }
  process[PROCESS_HOOKS]?.()
  const hooks = new Patches()
  Object.defineProperty(process, PROCESS_HOOKS, { value: hooks.undo, configurable: true })

  for (const name of Object.keys(SOURCES) as (keyof typeof SOURCES)[]) {
    try {
      if (sources[name]) hooks.add(SOURCES[name](eager))
    } catch (error) {
      console.warn(
        `${errorText(error)} So ${name} compiles count as run time. Set sources: { ${name}: false } to accept that.`,
      )
    }
  }
  try {
    hooks.add(watchWorkers())
  } catch {
    // That costs only a hint in a timeout's message.
  }
}

/** What lasts from one test file to the next under `isolate: false`. */
class Realm {
  #session!: Session
  readonly #timeouts = new Timeouts((role, timeout, onExpire) => this.#session.timeouts.start(role, timeout, onExpire))
  readonly #runners = new WeakSet<object>()
  #ready = false

  async startFile(vitest: VitestApi, options: WorkerOptions, page: PageApi | undefined): Promise<void> {
    this.#timeouts.takeOverTimers()
    const runner = await findRunner(vitest, this.#timeouts)
    if (!this.#runners.has(runner)) {
      this.#runners.add(runner)
      this.#timeouts.watchRunner(runner)
      followTasks(runner, vitest, this.#timeouts, () => this.#session)
    }

    function watchTransforms(): Undo | undefined {
      if (!options.sources.transform) return undefined
      const labelOf = (url: string): string =>
        relativePath(options.root, url.startsWith('/') ? pathOf(url, options.root) : url)
      return page ? watchPageTransforms(page, labelOf) : watchNodeTransforms(runner, labelOf)
    }
    slot.api = this.#session = new Session(currentFile(vitest), options, watchTransforms)
    if (this.#ready) return

    await selfCheck(vitest, this.#timeouts, options)
    this.#ready = true
    bus.findOwner = () => this.#session.run.findOwner()
    bus.subscribe({
      onStart: (span) => this.#session.run.onSpanStart(span),
      onEnd: (span) => this.#session.onSpanEnd(span),
    })
    scopes.onEnd = addScope
    if (page) sourceMaps.resolve = pageSourceMaps(page, options.root)
    notices.collected = true
    if (options.sources.transform) watchedKinds.add('transform')
    addMatchers(vitest, () => this.#session)
    hookSources(options)
  }
}

export async function install(vitest: VitestApi, page?: PageApi): Promise<void> {
  const options = vitest.inject(WORKER_OPTIONS as never) as WorkerOptions | undefined
  if (!options) {
    throw new Error(
      `${PREFIX} Its setup file ran without the plugin. Add compileClock() to \`plugins\`, and nothing to \`setupFiles\`.`,
    )
  }
  await shared('realm', () => new Realm()).startFile(vitest, options, page)
}

// This folder builds the plugin's parts, and hands each what it needs. This file is the Vite plugin. In Vitest's
// process it starts what a run shares: the CPU sampler, the watchdog, the pages' servers (`browsers.ts`) and the
// reporter (`reporter.ts`). It gives each project its settings and a setup file, `setup-node.ts` or `setup-browser.ts`.
// That file loads `node.ts` or `page.ts`, which has `worker.ts` set the plugin up for each test file.

import { fileURLToPath } from 'node:url'
import type { Plugin } from 'vitest/config'
import type { TestProject, Vite } from 'vitest/node'
import { hasDebugger } from '../blocked/ask.js'
import { limitGlobalPhases } from '../blocked/host-phases.js'
import { Watchdog } from '../blocked/watchdog.js'
import { NodeWorkers } from '../blocked/workers.js'
import { type Sampler, startSampler } from '../cpu/host/sampler.js'
import {
  checkPluginOptions,
  type CompileClockOptions,
  mergeOptions,
  optionsLostBy,
  resolveOptions,
  type Settings,
} from '../options.js'
import { WORKER_OPTIONS, type WorkerSettings } from '../protocol.js'
import { PREFIX, show } from '../util/check.js'
import { asksForDebug, setDebug } from '../util/debug.js'
import { relativePath } from '../util/format.js'
import { isPlaywrightChromium, launchWithEagerWasm, whenProviderIsMade } from '../vitest/browser/provider.js'
import { adapterFor, type HostAdapter, refuseAncientVitest, rerunForEachFile } from '../vitest/host/adapter.js'
import { onceClosed } from '../vitest/host/closing.js'
import { Browsers } from './browsers.js'
import { CompileClockReporter } from './reporter.js'

/** Angular's `ng test` drops plugins whose name starts with "vitest". */
const NAME = 'compile-clock'
const PACKAGE = 'vitest-compile-clock'
/** Where the bundles lie, this one among them. */
const DIST = fileURLToPath(new URL('.', import.meta.url)).replaceAll('\\', '/')
const PAGE_SETUP = `${DIST}setup-browser.js`

const GLOB_SIGNS = /[()[\]{}*?!+@]/g

/** What the projects of one run share. */
interface Run {
  /** The merged options of the projects that have been wired so far. */
  options: CompileClockOptions
  /** The `stallTimeout` of each project. A phase of the whole run gets the longest. */
  stallTimeouts: number[]
  sampler: Sampler
  browsers: Browsers
  workers: NodeWorkers
}

/** What all listings of the plugin in one process share, as a config may list it twice. */
interface HostState {
  /** The configs of the projects that are wired. */
  wired: WeakSet<object>
  /** Each run, keyed by Vitest's config. */
  runs: WeakMap<object, Run>
  /**
   * The latest adapter. It is kept here, as a browser's server may have loaded the config again, and is never told
   * which Vitest it serves.
   */
  adapter?: HostAdapter
}

// The state is kept on `globalThis`, as two copies of the package may be listed in one config.
const realm = globalThis as Record<symbol, HostState | undefined>
const host = (realm[Symbol.for('vitest-compile-clock.host')] ??= { wired: new WeakSet(), runs: new WeakMap() })

function isFirstToWire(config: object): boolean {
  const isFirst = !host.wired.has(config)
  host.wired.add(config)
  return isFirst
}

/** The options of every listing of the plugin in a config, merged. */
function optionsIn({ plugins }: Vite.ResolvedConfig): CompileClockOptions {
  return plugins
    .filter(({ name }) => name === NAME)
    .map(({ api }) => api.options as CompileClockOptions)
    .reduce(mergeOptions, {})
}

function workerSettings(settings: Settings, project: TestProject, adapter: HostAdapter, run: Run): WorkerSettings {
  const { config, vitest } = project
  // A debugger on Vitest's process reaches its threads too, and a fork tells of its own.
  const sharesDebugger = /threads$/i.test(config.pool) && !config.browser.enabled && hasDebugger()
  const isDebugging = Boolean(vitest.config.inspector.enabled || config.inspector?.enabled) || sharesDebugger
  const unlimited = adapter.holdsBenchmarks?.(project) && {
    compileTimeout: 0,
    blockedTimeout: 0,
    stallTimeout: 0,
    runBudget: undefined,
    compileBudget: undefined,
    failOnRecompile: false,
  }
  return {
    ...settings,
    ...unlimited,
    ...(isDebugging && { stallTimeout: 0 }),
    enforceBudgets: settings.budgets === 'enforce' && !isDebugging,
    isDebugging,
    printsDebug: asksForDebug(process.env.DEBUG),
    tracesPages: isPlaywrightChromium(project),
    board: run.workers.board?.path,
    hangNotes: vitest.config.cache === false ? undefined : `${vitest.vite.config.cacheDir}/compile-clock-hangs`,
    cpu: run.sampler.settings,
    root: config.root,
    project: project.name,
    pool: config.pool,
    coverage: vitest.config.coverage.enabled,
    vitestMajor: adapter.major,
  }
}

function wireProject(
  project: TestProject,
  adapter: HostAdapter,
  run: Run,
  settings: Settings,
  stallTimeout: number,
): void {
  const { config } = project
  const setupFile = config.browser.enabled ? PAGE_SETUP : `${DIST}setup-node.js`
  config.setupFiles = [setupFile, ...config.setupFiles]
  rerunForEachFile(project, setupFile)
  // If setup files ran in parallel, the user's could register hooks before the timers are swapped.
  config.sequence = { ...config.sequence, setupFiles: 'list' }
  adapter.prepareWorkers?.(project, DIST)
  if (config.browser.enabled) {
    whenProviderIsMade(project, (_, owner) => run.browsers.serve(owner, settings, stallTimeout))
  }

  const { onStackTrace } = config
  config.onStackTrace = (error, frame) => (frame.file.startsWith(DIST) ? false : onStackTrace?.(error, frame))
}

function startRun(firstProject: TestProject): Run {
  const { vitest } = firstProject
  const sampler = startSampler(vitest, DIST)
  const watchdog = new Watchdog(vitest)
  const workers = new NodeWorkers(vitest, sampler.thread !== undefined)
  watchdog.add(() => workers.list())
  // A change of config closes Vitest in the middle of a run.
  onceClosed(vitest, () => watchdog.stop())
  const run: Run = {
    options: {},
    stallTimeouts: [],
    sampler,
    workers,
    browsers: new Browsers(sampler, watchdog, workers.board?.file),
  }
  const lifetime = {
    onRunStart: () => (workers.startRun(), watchdog.start()),
    onRunEnd: () => (watchdog.stop(), run.browsers.onRunEnd()),
    onProcessTimeout: () => workers.exit.onProcessTimeout(),
  }
  const { stallTimeouts } = run
  const unlimit = limitGlobalPhases(firstProject, {
    readLimit: () => (stallTimeouts.includes(0) ? 0 : Math.max(...stallTimeouts)),
    onTeardown: (hasEnded) => workers.exit.onTeardown(hasEnded),
  })
  onceClosed(vitest, unlimit)
  host.runs.set(vitest.config, run)
  // Coverage skips node_modules, but a linked install may lie in the project.
  const { coverage } = vitest.config
  // Vitest 5 matches a file inside the root by its relative path alone.
  const folders = [DIST, relativePath(vitest.config.root, DIST)]
  coverage.exclude = [...coverage.exclude, ...folders.map((folder) => `${folder.replace(GLOB_SIGNS, '\\$&')}*`)]
  // The root config has the last word, also where its plugins reach no project.
  const atRoot = optionsIn(vitest.vite.config)
  vitest.config.reporters.push(
    new CompileClockReporter(() => resolveOptions(mergeOptions(run.options, atRoot)), lifetime),
  )
  return run
}

/** Adds the scripts that must run in a test page before Vitest's own. */
const PAGE_SCRIPTS: Plugin = {
  name: `${NAME}:page`,
  transformIndexHtml: {
    order: 'pre',
    handler() {
      const scripts: Vite.HtmlTagDescriptor[] = [
        { tag: 'script', children: host.adapter?.pageScript, injectTo: 'head-prepend' },
        { tag: 'script', children: host.adapter?.letBrowserCache?.(PAGE_SETUP), injectTo: 'head' },
      ]
      return scripts.filter(({ children }) => children)
    },
  },
}

/**
 * Pauses Vitest's timeouts while code compiles, enforces budgets, and reports the split.
 * @throws TypeError if an option is unknown or ill-typed.
 */
export function compileClock(options: CompileClockOptions = {}): Plugin {
  checkPluginOptions(options)
  setDebug(asksForDebug(process.env.DEBUG))

  return {
    name: NAME,
    api: { options },
    apply: 'serve',

    config({ test }) {
      return {
        // If Vite pre-bundled the package, a page would load it twice.
        optimizeDeps: { exclude: [PACKAGE] },
        ...(test?.projects && { test: { globalSetup: [`${DIST}reach-check.js`] } }),
      }
    },

    configResolved(config) {
      // The same config may serve the user's app, where the plugin has nothing to do.
      if (!config.plugins.some(({ name }) => name.startsWith('vitest:') || name === 'vitest')) return
      refuseAncientVitest(config.root)
      config.server.fs.allow.push(DIST) // a linked install lies outside the root
      // SvelteKit warns of any plugin that has a hook for HTML, so only a browser's server gets one.
      const plugins = config.plugins as Plugin[]
      // Vitest 4.1 has a second server for the browser, and Vitest 5 uses the project's own.
      const servesPages = plugins.some(({ name }) => name === 'vitest:browser:tests') || config.test?.browser?.enabled
      if (servesPages && !plugins.includes(PAGE_SCRIPTS)) {
        plugins.push(PAGE_SCRIPTS)
      }
    },

    transform(code, id) {
      // Vite would inline a map five times the bundle's size, which a page would parse for each test file. It heeds
      // an empty map only with code that has changed.
      return id.startsWith(DIST) ? { code: `${code}\n`, map: { mappings: '' } } : undefined
    },

    configureVitest({ project, vitest }) {
      const adapter = (host.adapter = adapterFor(vitest.version))
      if (adapter.runsNoTests?.(vitest) || !isFirstToWire(project.config)) return
      const merged = optionsIn(project.vite.config)
      const settings = resolveOptions(merged)
      const lost = optionsLostBy(merged, optionsIn(vitest.vite.config))
      if (lost.length) {
        vitest.logger.warn(
          `${PREFIX} The project ${show(project.name)} lists the plugin itself, so the root config's ${lost.join(', ')} ` +
            `${lost.length > 1 ? 'do' : 'does'} not apply to its tests. Repeat that in its own compileClock().`,
        )
      }
      const run = host.runs.get(vitest.config) ?? startRun(project)
      run.options = mergeOptions(run.options, merged)
      const forWorkers = workerSettings(settings, project, adapter, run)
      project.provide(WORKER_OPTIONS as never, forWorkers as never)
      run.stallTimeouts.push(forWorkers.stallTimeout)
      wireProject(project, adapter, run, settings, forWorkers.stallTimeout)
      if (project.config.browser.enabled && settings.eager === true && settings.sources.wasm) {
        launchWithEagerWasm(project)
      }
    },
  }
}

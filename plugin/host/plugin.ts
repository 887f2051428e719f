import { fileURLToPath } from 'node:url'
import { setEnvironmentData } from 'node:worker_threads'
import type { Plugin } from 'vitest/config'
import type { TestProject, Vite, Vitest } from 'vitest/node'
import { shared } from '../clock/realm.js'
import { launchWithEagerWasm } from '../internals/chromium-flag.js'
import { PRELOADED, tapClock } from '../internals/clock-taps.js'
import { rerunForEachFile } from '../internals/setup-file.js'
import { announceTransforms } from '../internals/transform-server.js'
import { WORKER_OPTIONS, type WorkerOptions } from '../protocol.js'
import { budgetScaleOf, checkPluginOptions, type CompileClockOptions, mergeOptions } from './options.js'
import { CompileClockReporter } from './reporter.js'
import { checkVersion, refuseAncientVitest } from './version.js'

/** Angular's `ng test` drops plugins whose name starts with "vitest". */
const NAME = 'compile-clock'
const PACKAGE = 'vitest-compile-clock'
/** Where the bundles lie, this one among them. */
const DIST = fileURLToPath(new URL('.', import.meta.url)).replaceAll('\\', '/')

/** A plugin may be listed twice. These are the projects and servers wired, and the options so far of each run. */
const seen = shared('host', () => ({
  projects: new WeakMap<object, CompileClockOptions>(),
  runs: new WeakMap<object, CompileClockOptions>(),
  servers: new WeakSet<object>(),
}))

/** Those of every listing of the plugin, merged. The first release went by the package's name. */
function optionsIn({ plugins }: Vite.ResolvedConfig): CompileClockOptions {
  return plugins
    .filter(({ name }) => name === NAME || name === PACKAGE)
    .map(({ api }) => api.options as CompileClockOptions)
    .reduce(mergeOptions, {})
}

function workerOptions(options: CompileClockOptions, { config, vitest }: TestProject): WorkerOptions {
  // Vitest 5 runs each benchmark as a test, which repeats its work for as long as it needs.
  const isBenchmark = (config.benchmark as { enabled?: boolean } | undefined)?.enabled === true
  const { compileTimeout = 60_000, runBudget, sources, eager = false } = options
  return {
    compileTimeout: compileTimeout === Infinity || isBenchmark ? 0 : compileTimeout,
    ...(runBudget !== undefined && runBudget < Infinity && !isBenchmark && { runBudget }),
    budgetScale: budgetScaleOf(options),
    enforceBudgets: !vitest.config.inspector.enabled && !config.inspector?.enabled,
    sources: { webgpu: true, webgl: true, wasm: true, transform: true, ...sources },
    eager,
    root: config.root,
    pool: config.pool,
    preloaded: vitest.version.startsWith('4.'),
  }
}

function wireProject(project: TestProject): void {
  const { config, vitest } = project
  const setupFile = `${DIST}setup-${config.browser.enabled ? 'browser' : 'node'}.js`
  config.setupFiles = [setupFile, ...config.setupFiles]
  rerunForEachFile(project, setupFile)
  // In parallel, the user's setup files could register hooks before the timers are swapped.
  config.sequence = { ...config.sequence, setupFiles: 'list' }
  if (vitest.version.startsWith('4.')) {
    config.execArgv = [...config.execArgv, '--require', `${DIST}preload.cjs`]
    setEnvironmentData(PRELOADED, false) // this Vitest may itself run inside a test
  }

  const { onStackTrace } = config
  config.onStackTrace = (error, frame) => (frame.file.startsWith(DIST) ? false : onStackTrace?.(error, frame))
}

function wireReporter(vitest: Vitest, options: CompileClockOptions): void {
  const earlier = seen.runs.get(vitest.config)
  seen.runs.set(vitest.config, mergeOptions(earlier ?? {}, options))
  if (earlier) return
  // Coverage skips node_modules, but a linked install may lie in the project.
  const { coverage } = vitest.config
  coverage.exclude = [...coverage.exclude, `${DIST.replace(/[()[\]{}*?!+@]/g, '\\$&')}*`]
  // The root config has the last word, also where its plugins reach no project.
  const atRoot = optionsIn(vitest.vite.config)
  vitest.config.reporters.push(new CompileClockReporter(() => mergeOptions(seen.runs.get(vitest.config)!, atRoot)))
}

/**
 * Pauses Vitest's timeouts while code compiles, enforces budgets, and reports the split.
 * @throws TypeError if an option is unknown or ill-typed.
 */
export function compileClock(options: CompileClockOptions = {}): Plugin {
  checkPluginOptions(options)
  let underVitest = false

  return {
    name: NAME,
    api: { options },

    config({ test }) {
      return {
        // Or a page would load the package twice.
        optimizeDeps: { exclude: [PACKAGE] },
        ...(test?.projects && { test: { globalSetup: [`${DIST}reach-check.js`] } }),
      }
    },

    configResolved(config) {
      // The same config may serve the user's app.
      underVitest = config.plugins.some(({ name }) => name.startsWith('vitest:') || name === 'vitest')
      if (!underVitest) return
      refuseAncientVitest(config.root)
      config.server.fs.allow.push(DIST) // a linked install lies outside the root
    },

    configureServer(server) {
      if (!underVitest || seen.servers.has(server.config)) return
      if (optionsIn(server.config).sources?.transform === false) return
      seen.servers.add(server.config)
      announceTransforms(server)
    },

    transformIndexHtml: {
      order: 'pre',
      handler: () =>
        underVitest ? [{ tag: 'script', children: `(${tapClock.toString()})()`, injectTo: 'head-prepend' }] : [],
    },

    configureVitest({ project, vitest }) {
      checkVersion(vitest.version)
      const { config } = project
      // Vitest 4's benchmark runner has no timeouts to pause.
      if (vitest.version.startsWith('4.') && vitest.mode === 'benchmark') return

      const merged = optionsIn(project.vite.config)
      project.provide(WORKER_OPTIONS as never, workerOptions(merged, project) as never)
      wireReporter(vitest, merged)
      if (seen.projects.has(config)) return
      seen.projects.set(config, merged)
      wireProject(project)
      if (config.browser.enabled && merged.eager && merged.sources?.wasm !== false) launchWithEagerWasm(project)
    },
  }
}

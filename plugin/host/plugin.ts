import { fileURLToPath } from 'node:url'
import type { Plugin } from 'vitest/config'
import type { TestProject, Vitest } from 'vitest/node'
import { shared } from '../clock/realm.js'
import { launchWithEagerWasm } from '../internals/chromium-flag.js'
import { tapClock } from '../internals/clock-taps.js'
import { rerunForEachFile } from '../internals/setup-file.js'
import { announceTransforms } from '../internals/transform-server.js'
import { WORKER_OPTIONS, type WorkerOptions } from '../protocol.js'
import { budgetScaleOf, checkPluginOptions, type CompileClockOptions, mergeOptions } from './options.js'
import { CompileClockReporter } from './reporter.js'
import { checkVersion, refuseAncientVitest } from './version.js'

const NAME = 'vitest-compile-clock'
/** Where the bundles lie, this one among them. */
const DIST = fileURLToPath(new URL('.', import.meta.url)).replaceAll('\\', '/')

/** A plugin may be listed twice. These are the options so far of each project and run, and the servers wired. */
const seen = shared('host', () => ({
  projects: new WeakMap<object, CompileClockOptions>(),
  runs: new WeakMap<object, CompileClockOptions>(),
  servers: new WeakSet<object>(),
}))

function workerOptions(options: CompileClockOptions, { config, vitest }: TestProject): WorkerOptions {
  const { compileTimeout = 60_000, runBudget, sources, eager = false } = options
  return {
    compileTimeout: compileTimeout === Infinity ? 0 : compileTimeout,
    ...(runBudget !== undefined && runBudget < Infinity && { runBudget }),
    budgetScale: budgetScaleOf(options),
    enforceBudgets: !vitest.config.inspector.enabled && !config.inspector?.enabled,
    sources: { webgpu: true, webgl: true, wasm: true, transform: true, ...sources },
    eager,
    root: config.root,
    pool: config.pool,
  }
}

function wireProject(project: TestProject): void {
  const { config, vitest } = project
  const setupFile = `${DIST}setup-${config.browser.enabled ? 'browser' : 'node'}.js`
  config.setupFiles = [setupFile, ...config.setupFiles]
  rerunForEachFile(project, setupFile)
  // In parallel, the user's setup files could register hooks before the timers are swapped.
  config.sequence = { ...config.sequence, setupFiles: 'list' }
  if (vitest.version.startsWith('4.')) config.execArgv = [...config.execArgv, '--require', `${DIST}preload.cjs`]

  const { onStackTrace } = config
  config.onStackTrace = (error, frame) => (frame.file.startsWith(DIST) ? false : onStackTrace?.(error, frame))
}

function wireReporter(vitest: Vitest, options: CompileClockOptions): void {
  const earlier = seen.runs.get(vitest.config)
  seen.runs.set(vitest.config, mergeOptions(earlier ?? {}, options))
  if (earlier) return
  // The root config has the last word, also where its plugins reach no project.
  const atRoot = vitest.vite.config.plugins
    .filter(({ name }) => name === NAME)
    .map(({ api }) => api.options as CompileClockOptions)
  vitest.config.reporters.push(
    new CompileClockReporter(() => atRoot.reduce(mergeOptions, seen.runs.get(vitest.config)!)),
  )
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
        optimizeDeps: { exclude: [NAME] },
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
      if (!underVitest || options.sources?.transform === false || seen.servers.has(server.config)) return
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
      if (vitest.config.mode === 'benchmark') return

      const earlier = seen.projects.get(config)
      const merged = mergeOptions(earlier ?? {}, options)
      seen.projects.set(config, merged)
      if (!earlier) wireProject(project)
      project.provide(WORKER_OPTIONS as never, workerOptions(merged, project) as never)
      wireReporter(vitest, options)
      if (config.browser.enabled && options.eager && merged.sources?.wasm !== false) launchWithEagerWasm(project)
    },
  }
}

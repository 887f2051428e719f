// Sets up all that Vitest's process does for a browser project's pages.
import { readFile } from 'node:fs/promises'
import type { TestProject, Vitest } from 'vitest/node'
import { lookTimeCounter } from '../blocked/board.js'
import { followDownloads, limitPageLoads } from '../blocked/host-phases.js'
import { watchPages } from '../blocked/pages.js'
import { Watchdog } from '../blocked/watchdog.js'
import { EstimatedPages } from '../cpu/host/estimated-pages.js'
import { LinuxPages } from '../cpu/host/linux-pages.js'
import type { Sampler } from '../cpu/host/sampler.js'
import { PageCountServer } from '../cpu/host/serve-pages.js'
import { namesBudget } from '../cpu/waits.js'
import { serveSnapshots } from '../explain/serve-snapshots.js'
import type { Settings } from '../options.js'
import { pauseActionTimers } from '../vitest/browser/action-server.js'
import { PageServer } from '../vitest/browser/channel-server.js'
import { relayGpuCompiles } from '../vitest/browser/gpu-server.js'
import { serveInspector } from '../vitest/browser/inspector-server.js'
import { serveTraces } from '../vitest/browser/trace-server.js'
import { announceTransforms } from '../vitest/browser/transform-server.js'
import { countFilesLeft, isTestFile } from '../vitest/host/run-files.js'

/** Serves the pages of all browser projects. A run has one of these. */
export class Browsers {
  readonly #sampler: Sampler
  readonly #watchdog: Watchdog
  readonly #board: number | undefined
  /** Keyed by Vite's server, which the instances of a project share. */
  readonly #servers = new WeakMap<object, { server: PageServer; downloads: () => string[] }>()
  /** How many test files each session has started. */
  readonly #filesStarted = new Map<string, number>()
  #counts: PageCountServer | undefined

  constructor(sampler: Sampler, watchdog: Watchdog, board: number | undefined) {
    this.#board = board
    this.#watchdog = watchdog
    this.#sampler = sampler
  }

  /** Call it once the project's browser server exists. */
  serve(project: TestProject, settings: Settings, stallTimeout: number): void {
    const { vite } = project.browser!
    if (!this.#servers.has(vite)) {
      const started = this.#start(project.vitest, new PageServer(vite), settings)
      this.#servers.set(vite, { server: started, downloads: followDownloads(started) })
    }
    const { server, downloads } = this.#servers.get(vite)!
    limitPageLoads(project, stallTimeout, {
      downloads,
      filesStarted: (session) => this.#filesStarted.get(session) ?? 0,
    })
    server.admit(project)
    if (project.config.browser.provider?.name === 'playwright') pauseActionTimers(project, server)
  }

  onRunEnd(): void {
    this.#counts?.rest()
  }

  #start(vitest: Vitest, server: PageServer, { sources }: Settings): PageServer {
    const { thread } = this.#sampler
    this.#counts ??= new PageCountServer((...args) =>
      thread ? new LinuxPages(thread, () => countFilesLeft(vitest), ...args) : new EstimatedPages(...args),
    )
    this.#counts.serve(server)
    if (sources.transform) announceTransforms(server)
    relayGpuCompiles(server)
    serveInspector(server)
    serveSnapshots(server, lookTimeCounter(this.#board, 0))
    this.#watchdog.add(watchPages(server, (page, ms) => this.#counts!.waitIn(page, ms, this.#sampler.settings.cores)))
    const prepareTrace = sources.wasm ? serveTraces(server) : undefined
    server.handle('startFile', async ({ file }, page) => {
      this.#filesStarted.set(page.session, (this.#filesStarted.get(page.session) ?? 0) + 1)
      await prepareTrace?.(page)
      this.#counts!.resume(page)
      return { namesBudget: isTestFile(vitest, file) && namesBudget(await readFile(file, 'utf8')) }
    })
    return server
  }
}

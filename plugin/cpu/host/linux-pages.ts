// A page's team on Linux: its renderer, and the browser's other processes and Vitest's, which all pages share.
import { existsSync } from 'node:fs'
import type { Worker } from 'node:worker_threads'
import type { Usage } from '../../protocol.js'
import { OWN_THREAD } from '../../timeline/timeline.js'
import type { DevTools } from '../../util/inspector.js'
import type { Page } from '../../vitest/browser/channel-server.js'
import { readMetrics } from '../../vitest/browser/provider.js'
import { workerName } from '../counts.js'
import { processTimes, readOnce, TICK } from '../readers/proc.js'
import type { BrowserSample, SamplerOrder } from './sampler-thread.js'
import type { OnSample, PageFeed } from './serve-pages.js'

/** In ms. A page does not wait longer for the sampler, which is slowest just when its counts are needed most. */
const LONGEST_ANSWER = 5000
/** The names that Chromium and Firefox give a Worker's thread. */
const WORKER_THREAD = /^(?:DedicatedWorker|DOM Worker)/

export class LinuxPages implements PageFeed {
  readonly #thread: Worker
  readonly #pages: () => Page[]
  readonly #filesLeft: () => number
  readonly #waiting: (() => void)[] = []
  readonly #renderers = new Set<number>()
  /** The process of each Worker's thread. */
  readonly #workers = new Map<string, number>()
  /** The process id of each session's renderer. It is looked for only once a run has had several sessions. */
  readonly #rendererOf = new Map<string, number | undefined>()
  readonly #sessions = new Set<string>()
  #hasStopped = false

  /** `filesLeft` counts the browsers' files that are running or have yet to. */
  constructor(thread: Worker, filesLeft: () => number, onSample: OnSample, pages: () => Page[]) {
    this.#thread = thread
    this.#filesLeft = filesLeft
    this.#pages = pages
    thread.on('message', (sample: BrowserSample) => {
      this.#noteRoles(sample)
      const isAlone = this.#isAlone()
      onSample(sample.machine, (page) => this.#teamOf(page, sample, isAlone))
      if (sample.wasAskedFor) this.#waiting.shift()?.()
      else if (this.#renderers.size) this.#findRenderers()
    })
    thread.once('exit', () => {
      this.#hasStopped = true
      for (const answer of this.#waiting.splice(0)) answer()
    })
    thread.unref()
  }

  seesWaits(): boolean {
    return !this.#hasStopped
  }

  follow({ session }: Page): void {
    void this.sampleNow()
    this.#sessions.add(session)
    this.#findRenderers()
  }

  rest(): void {
    this.#thread.postMessage('rest' satisfies SamplerOrder)
    this.#sessions.clear()
  }

  sampleNow(): Promise<void> {
    if (this.#hasStopped) return Promise.resolve()
    return new Promise((resolve) => {
      this.#waiting.push(resolve)
      this.#thread.postMessage('sample' satisfies SamplerOrder)
      setTimeout(resolve, LONGEST_ANSWER).unref()
    })
  }

  /** Whether one page has the browser to itself. A session that has run out of files stays open, but does no work. */
  #isAlone(): boolean {
    return this.#sessions.size < 2 || this.#filesLeft() < 2
  }

  #teamOf({ session }: Page, { threads, machine: { from, to } }: BrowserSample, isAlone: boolean): Usage[] {
    const placed = [...this.#rendererOf.values()]
    const isOwn = (pid: number): boolean =>
      pid === this.#rendererOf.get(session) || (isAlone && this.#renderers.has(pid) && !placed.includes(pid))
    const isUnplaced = !isAlone && this.#rendererOf.get(session) === undefined
    const team = threads.flatMap(({ pid, ...sampled }): Usage[] => {
      // The whole browser descends from one child of Vitest's, which must not be taken for a test's helper.
      const usage = { ...sampled, helper: undefined }
      const isMain = usage.thread === String(pid)
      if (isOwn(pid) && this.#workers.has(usage.thread)) return [{ ...usage, helper: workerName(usage.thread) }]
      if (isOwn(pid)) return [{ ...usage, thread: isMain ? OWN_THREAD : usage.thread }]
      if (this.#renderers.has(pid)) return isUnplaced ? [{ ...usage, wait: 0, worksFor: 'unknown' }] : []
      // Beside its main thread, Vitest's process mostly collects garbage.
      if (pid === process.pid && !isMain) return [{ ...usage, worksFor: 'unknown', onRequest: true }]
      return [isAlone ? usage : { ...usage, worksFor: 'several files', onRequest: true }]
    })
    if (!isUnplaced && !team.some(({ thread }) => thread === OWN_THREAD)) {
      team.push({ from, to, thread: OWN_THREAD, cpu: 0, wait: 0 })
    }
    // A Worker that sleeps has no counts. It gets an empty usage, so that it counts as the least starved.
    const workers = [...this.#workers].filter(([, pid]) => isOwn(pid))
    return [...team, ...workers.map(([thread]) => ({ from, to, thread, cpu: 0, wait: 0, helper: workerName(thread) }))]
  }

  /**
   * Notes which processes are renderers, and which threads are Workers. A new process or thread has its parent's name
   * for a moment, so the name is read again in each sample in which it has worked.
   */
  #noteRoles({ threads }: BrowserSample): void {
    for (const [thread, pid] of this.#workers) {
      if (!existsSync(`/proc/${pid}/task/${thread}`)) this.#workers.delete(thread)
    }
    for (const pid of new Set(threads.map((usage) => usage.pid))) {
      if (!this.#renderers.has(pid) && isRenderer(pid)) this.#renderers.add(pid)
    }
    for (const { pid, thread } of threads.filter((usage) => this.#renderers.has(usage.pid))) {
      if (WORKER_THREAD.test(readOnce(`/proc/${pid}/task/${thread}/comm`) ?? '')) this.#workers.set(thread, pid)
    }
  }

  #findRenderers(): void {
    if (!this.#isAlone()) for (const page of this.#pages()) void this.#findRenderer(page)
  }

  async #findRenderer(page: Page): Promise<void> {
    const { session } = page
    if (this.#rendererOf.has(session)) return
    this.#rendererOf.set(session, undefined)
    const devTools = await page.devTools()
    if (!devTools) return
    const pid = await findRenderer(devTools, async () => {
      await this.sampleNow()
      return [...this.#renderers].filter((each) => existsSync(`/proc/${each}`))
    })
    // The next sample that comes by itself starts another search.
    if (pid === undefined) this.#rendererOf.delete(session)
    else this.#rendererOf.set(session, pid)
  }
}

/** Two renderers that have done the same work have the same CPU time, so a search can fail. */
const MOST_TRIES = 20
const cpuOf = (pid: number): number => processTimes(readOnce(`/proc/${pid}/stat`))?.own ?? NaN

function isRenderer(pid: number): boolean {
  // These match the command line of a page's process in Chromium, Firefox and WebKit.
  return /--type=renderer|-isForBrowser|WebProcess/.test(readOnce(`/proc/${pid}/cmdline`) ?? '')
}

/** Finds a page's process. Chromium does not give its id, but does give its CPU time, which is matched with `/proc`. */
async function findRenderer(devTools: DevTools, renderers: () => Promise<number[]>): Promise<number | undefined> {
  let candidates: number[] = []
  for (let tries = 0; tries < MOST_TRIES; tries++) {
    if (!candidates.length) candidates = await renderers()
    const before = candidates.map(cpuOf)
    const metrics = await readMetrics(devTools)
    if (!metrics) return undefined
    const { ProcessTime: cpu } = metrics
    candidates = candidates.filter((pid, at) => before[at]! - TICK <= cpu && cpu <= cpuOf(pid) + 2 * TICK)
    if (candidates.length === 1 && tries > 0) return candidates[0]
    if (candidates.length !== 1) await new Promise((resolve) => setTimeout(resolve, 50).unref())
  }
  return undefined
}

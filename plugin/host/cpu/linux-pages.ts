// A page's team on Linux: its renderer, and the browser's other processes and Vitest's, which all pages share.
import { existsSync } from 'node:fs'
import { cpus } from 'node:os'
import type { Worker } from 'node:worker_threads'
import { type Counts, OWN_THREAD } from '../../clock/cpu-wait/reader.js'
import type { Send } from '../../vitest/devtools.js'
import { History, type PageFeed } from './page-feed.js'
import { findRenderer, isRenderer } from './renderers.js'
import type { BrowserSample } from './sampler-thread.js'

/** In ms. Contention is judged over this much of the past. */
const LATELY = 400
/** In cores: the least work outside the team, and the most idleness, of a contended machine. */
const CONTENDED = { outside: 0.3, idle: 0.5 }
/** In ms. A page does not wait longer for the sampler. */
const LONGEST_ANSWER = 500

export class LinuxPages implements PageFeed {
  readonly #thread: Worker
  readonly #hasQuota: boolean
  readonly #devTools: (session: string) => Promise<Send | undefined>
  readonly #history = new History<BrowserSample>()
  readonly #waiting: (() => void)[] = []
  readonly #sessions = new Set<string>()
  readonly #renderers = new Set<number>()
  /** By session. It is looked for only once several pages are open. */
  readonly #rendererOf = new Map<string, number | undefined>()

  constructor(thread: Worker, cores: number, devTools: (session: string) => Promise<Send | undefined>) {
    this.#thread = thread
    this.#hasQuota = cores < cpus().length
    this.#devTools = devTools
    thread.on('message', (sample: BrowserSample) => {
      this.#history.add(sample)
      if (sample.isAnswer) this.#waiting.shift()?.()
    })
    thread.unref()
    void this.#sampleNow()
  }

  get isContended(): boolean {
    let length = 0
    let outside = 0
    let idle = 0
    for (const { machine, threads } of this.#history.since(Date.now() - LATELY)) {
      length += machine.to - machine.from
      outside += threads.reduce((left, { cpu }) => left - cpu, machine.busy)
      idle += machine.idle
    }
    const othersWork = this.#sessions.size > 1 || outside >= CONTENDED.outside * length
    return othersWork && (this.#hasQuota || idle <= CONTENDED.idle * length)
  }

  seesWaits(): boolean {
    return true
  }

  follow(session: string): void {
    this.#sessions.add(session)
    if (this.#sessions.size > 1) for (const each of this.#sessions) void this.#findRenderer(each)
  }

  forget(session: string): void {
    this.#sessions.delete(session)
  }

  async countsSince(session: string, time: number): Promise<Counts> {
    await this.#sampleNow()
    const samples = this.#history.since(time)
    const machine = samples.map((sample) => sample.machine)
    const all = samples.flatMap(({ threads }) => threads)
    this.#noteRenderers(samples)
    const isAlone = this.#sessions.size < 2
    const isOwn = (pid: number): boolean => (isAlone ? this.#renderers.has(pid) : pid === this.#rendererOf.get(session))
    const team = all.filter(({ pid }) => isOwn(pid) || !this.#renderers.has(pid))
    const threads = team.map(({ pid, ...usage }) => ({
      ...usage,
      thread: isOwn(pid) && usage.thread === String(pid) ? OWN_THREAD : usage.thread,
      shared: !isAlone && !isOwn(pid),
    }))
    return { machine, threads }
  }

  #sampleNow(): Promise<void> {
    return new Promise((resolve) => {
      this.#waiting.push(resolve)
      this.#thread.postMessage('sample')
      setTimeout(resolve, LONGEST_ANSWER).unref()
    })
  }

  #noteRenderers(samples: BrowserSample[]): void {
    for (const pid of new Set(samples.flatMap(({ threads }) => threads.map((usage) => usage.pid)))) {
      if (!this.#renderers.has(pid) && isRenderer(pid)) this.#renderers.add(pid)
    }
  }

  async #findRenderer(session: string): Promise<void> {
    if (this.#rendererOf.has(session)) return
    this.#rendererOf.set(session, undefined)
    const send = await this.#devTools(session)
    if (!send) return
    await this.#sampleNow()
    const pid = await findRenderer(send, () => {
      this.#noteRenderers(this.#history.since(Date.now() - 10 * LATELY))
      return [...this.#renderers].filter((each) => existsSync(`/proc/${each}`))
    })
    // The page's next file tries again.
    if (pid === undefined) this.#rendererOf.delete(session)
    else this.#rendererOf.set(session, pid)
  }
}

// A page's team on Linux: its renderer, and the browser's other processes and Vitest's, which all pages share.
import { existsSync } from 'node:fs'
import { cpus } from 'node:os'
import type { Worker } from 'node:worker_threads'
import { type Counts, OWN_THREAD } from '../../clock/cpu-wait/reader.js'
import type { Send } from '../../vitest/devtools.js'
import type { PageFeed } from './page-feed.js'
import { findRenderer, roleOf } from './renderers.js'
import type { BrowserSample, Crowding, SamplerMessage } from './sampler-thread.js'

/** In ms. A page's renderer has been at work this recently, as the page has just loaded. */
const RECENTLY = 4000
/** In ms. A page does not wait longer for the sampler, which is slowest just when its counts are needed most. */
const LONGEST_ANSWER = 5000

export class LinuxPages implements PageFeed {
  readonly #thread: Worker
  readonly #hasQuota: boolean
  readonly #devTools: (session: string) => Promise<Send | undefined>
  readonly #waiting: ((samples: BrowserSample[]) => void)[] = []
  readonly #sessions = new Set<string>()
  readonly #renderers = new Set<number>()
  readonly #relays = new Set<number>()
  /** By session. It is looked for only once several pages are open. */
  readonly #rendererOf = new Map<string, number | undefined>()
  #crowding: Crowding = { hasOutsideWork: true, hasIdleCore: false }
  #hasStopped = false
  onNews = (): void => {}

  constructor(thread: Worker, cores: number, devTools: (session: string) => Promise<Send | undefined>) {
    this.#thread = thread
    this.#hasQuota = cores < cpus().length
    this.#devTools = devTools
    thread.on('message', (message: SamplerMessage) => {
      if ('samples' in message) return this.#waiting.shift()!(message.samples)
      this.#crowding = message.crowding
      this.onNews()
    })
    thread.once('exit', () => {
      this.#hasStopped = true
      for (const answer of this.#waiting.splice(0)) answer([])
    })
    thread.unref()
    void this.#samplesSince(Infinity)
  }

  get isContended(): boolean {
    const { hasOutsideWork, hasIdleCore } = this.#crowding
    return (hasOutsideWork || this.#sessions.size > 1) && (this.#hasQuota || !hasIdleCore)
  }

  seesWaits(): boolean {
    return !this.#hasStopped
  }

  follow(session: string): void {
    this.#sessions.add(session)
    if (this.#sessions.size > 1) for (const each of this.#sessions) void this.#findRenderer(each)
  }

  forget(session: string): void {
    this.#sessions.delete(session)
  }

  async countsSince(session: string, time: number): Promise<Counts> {
    const samples = await this.#samplesSince(time)
    const machine = samples.map((sample) => sample.machine)
    const all = samples.flatMap(({ threads }) => threads)
    this.#noteRoles(samples)
    const isAlone = this.#sessions.size < 2
    const isOwn = (pid: number): boolean => (isAlone ? this.#renderers.has(pid) : pid === this.#rendererOf.get(session))
    const team = all.filter(({ pid }) => isOwn(pid) || !this.#renderers.has(pid))
    const threads = team.map(({ pid, ...usage }) => ({
      ...usage,
      thread: isOwn(pid) && usage.thread === String(pid) ? OWN_THREAD : usage.thread,
      shared: !isAlone && !isOwn(pid),
      helpsVitest: pid === process.pid && usage.thread !== String(pid),
      relays: this.#relays.has(pid),
    }))
    return { machine, threads }
  }

  #samplesSince(time: number): Promise<BrowserSample[]> {
    if (this.#hasStopped) return Promise.resolve([])
    return new Promise((resolve) => {
      this.#waiting.push(resolve)
      this.#thread.postMessage(time)
      setTimeout(resolve, LONGEST_ANSWER, []).unref()
    })
  }

  #noteRoles(samples: BrowserSample[]): void {
    for (const pid of new Set(samples.flatMap(({ threads }) => threads.map((usage) => usage.pid)))) {
      if (this.#renderers.has(pid) || this.#relays.has(pid)) continue
      const role = roleOf(pid)
      if (role === 'renderer') this.#renderers.add(pid)
      if (role === 'relay') this.#relays.add(pid)
    }
  }

  async #findRenderer(session: string): Promise<void> {
    if (this.#rendererOf.has(session)) return
    this.#rendererOf.set(session, undefined)
    const send = await this.#devTools(session)
    if (!send) return
    const pid = await findRenderer(send, async () => {
      this.#noteRoles(await this.#samplesSince(Date.now() - RECENTLY))
      return [...this.#renderers].filter((each) => existsSync(`/proc/${each}`))
    })
    // The page's next file tries again.
    if (pid === undefined) this.#rendererOf.delete(session)
    else this.#rendererOf.set(session, pid)
  }
}

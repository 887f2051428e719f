// Where there are no counts to sample, Chromium gives the CPU time of a page's own thread, and the wait is estimated.
import { cpus } from 'node:os'
import { hadNoIdleCore, MachineEstimate, ThreadEstimate } from '../../clock/cpu-wait/estimate.js'
import { type Counts, type MachineUsage, OWN_THREAD, type Usage } from '../../clock/cpu-wait/reader.js'
import { readMetrics, type Send } from '../../vitest/devtools.js'
import { History, type PageFeed } from './page-feed.js'

/** In ms. */
const SAMPLE_EVERY = 100
const LONGEST_ANSWER = 300

interface Page {
  send: Send | undefined
  estimate?: ThreadEstimate
  reading?: Promise<void>
  /** What the page has not asked for yet. */
  usages: Usage[]
}

export class EstimatedPages implements PageFeed {
  isContended = false
  onNews = (): void => {}
  readonly #devTools: (session: string) => Promise<Send | undefined>
  readonly #machine = new MachineEstimate(Date.now(), cpus())
  readonly #history = new History<{ machine: MachineUsage }>()
  readonly #pages = new Map<string, Page>()
  #timer: NodeJS.Timeout | undefined

  constructor(devTools: (session: string) => Promise<Send | undefined>) {
    this.#devTools = devTools
  }

  follow(session: string): void {
    if (this.#pages.has(session)) return
    const page: Page = { send: undefined, usages: [] }
    this.#pages.set(session, page)
    void this.#devTools(session).then((send) => {
      page.send = send
      return this.#read(page)
    })
    this.#timer ??= setInterval(() => this.#sample(), SAMPLE_EVERY).unref()
  }

  forget(session: string): void {
    this.#pages.delete(session)
    if (this.#pages.size) return
    clearInterval(this.#timer)
    this.#timer = undefined
  }

  seesWaits(session: string): boolean {
    return this.#pages.get(session)?.send !== undefined
  }

  async countsSince(session: string, time: number): Promise<Counts> {
    const page = this.#pages.get(session)
    this.#sampleMachine()
    if (page) {
      await Promise.race([this.#read(page), new Promise((resolve) => setTimeout(resolve, LONGEST_ANSWER).unref())])
    }
    return { threads: page?.usages.splice(0) ?? [], machine: this.#history.since(time).map(({ machine }) => machine) }
  }

  #sampleMachine(): void {
    const machine = this.#machine.next(Date.now(), cpus())
    this.#history.add({ machine })
    if (machine.busy || machine.idle) this.isContended = hadNoIdleCore(machine)
  }

  #sample(): void {
    this.#sampleMachine()
    this.onNews()
    for (const page of this.#pages.values()) void this.#read(page)
  }

  #read(page: Page): Promise<void> {
    const read = async (): Promise<void> => {
      const metrics = await (page.send && readMetrics(page.send))
      page.reading = undefined
      if (!metrics) return
      const totals = { time: Date.now(), active: metrics.TaskDuration, cpu: metrics.ThreadTime }
      const usage = page.estimate?.next(totals, this.isContended)
      page.estimate ??= new ThreadEstimate(OWN_THREAD, totals)
      if (usage && usage.to > usage.from) page.usages.push(usage)
    }
    return (page.reading ??= read())
  }
}

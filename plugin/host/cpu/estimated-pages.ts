// Where there are no counts to sample, Chromium gives the CPU time of a page's own thread, and the wait is estimated.
import { cpus } from 'node:os'
import { hadNoIdleCore, MachineEstimate, ThreadEstimate } from '../../clock/cpu-wait/estimate.js'
import { type Counts, type MachineUsage, OWN_THREAD, type Usage } from '../../clock/cpu-wait/reader.js'
import { readMetrics, type Send } from '../../vitest/devtools.js'
import { History, type PageFeed } from './page-feed.js'

/** In ms. Chromium gives no reading while the page waits for its counts, so the time since the last is judged in full. */
const GAP = { usual: 100, contended: 25 }

interface Page {
  send: Send | undefined
  estimate?: ThreadEstimate
  clockOffset: number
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
  #machineSampledAt = 0

  constructor(devTools: (session: string) => Promise<Send | undefined>) {
    this.#devTools = devTools
  }

  follow(session: string): void {
    if (this.#pages.has(session)) return
    const page: Page = { send: undefined, clockOffset: Infinity, usages: [] }
    this.#pages.set(session, page)
    void this.#devTools(session).then((send) => {
      page.send = send
      return this.#read(page)
    })
    this.#timer ??= this.#sampleSoon()
  }

  forget(session: string): void {
    this.#pages.delete(session)
    if (this.#pages.size) return
    clearTimeout(this.#timer)
    this.#timer = undefined
  }

  seesWaits(session: string): boolean {
    return this.#pages.get(session)?.send !== undefined
  }

  countsSince(session: string, time: number): Counts {
    const page = this.#pages.get(session)
    this.#sampleMachine()
    return { threads: page?.usages.splice(0) ?? [], machine: this.#history.since(time).map(({ machine }) => machine) }
  }

  #sampleMachine(): void {
    this.#machineSampledAt = Date.now()
    const machine = this.#machine.next(this.#machineSampledAt, cpus())
    this.#history.add({ machine })
    if (machine.busy || machine.idle) this.isContended = hadNoIdleCore(machine)
  }

  #sampleSoon(): NodeJS.Timeout {
    return setTimeout(() => this.#sample(), this.isContended ? GAP.contended : GAP.usual).unref()
  }

  #sample(): void {
    this.#timer = this.#sampleSoon()
    if (Date.now() - this.#machineSampledAt >= GAP.usual) this.#sampleMachine()
    this.onNews()
    for (const page of this.#pages.values()) void this.#read(page)
  }

  #read(page: Page): Promise<void> {
    const read = async (): Promise<void> => {
      const metrics = await (page.send && readMetrics(page.send))
      page.reading = undefined
      if (!metrics) return
      // An answer may come late, so the quickest one tells how Chromium's clock relates to this one.
      page.clockOffset = Math.min(page.clockOffset, Date.now() - metrics.Timestamp)
      const totals = {
        time: metrics.Timestamp + page.clockOffset,
        active: metrics.TaskDuration,
        cpu: metrics.ThreadTime,
      }
      const usage = page.estimate?.next(totals, this.isContended)
      page.estimate ??= new ThreadEstimate(OWN_THREAD, totals)
      if (usage && usage.to > usage.from) page.usages.push(usage)
    }
    return (page.reading ??= read())
  }
}

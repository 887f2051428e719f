// Where there are no counts to sample, Chromium gives the CPU time of a page's own thread, and the wait is estimated.
import { cpus } from 'node:os'
import type { Usage } from '../../protocol.js'
import { OWN_THREAD } from '../../timeline/timeline.js'
import type { DevTools } from '../../util/inspector.js'
import { monotonicNow } from '../../util/realm.js'
import type { Page } from '../../vitest/browser/channel-server.js'
import { readMetrics } from '../../vitest/browser/provider.js'
import { hadNoIdleCore, MachineEstimate, ThreadEstimate } from '../readers/estimate.js'
import type { OnSample, PageFeed } from './serve-pages.js'

/**
 * The ms between two samples. Chromium gives no reading while a page blocks for its counts, so nothing is excused of
 * the time since the last sample.
 */
const GAP = 50

interface Renderer {
  devTools: DevTools | undefined
  estimate?: ThreadEstimate
  clockOffset: number
  isBeingRead?: boolean
  /** The usages that have not gone into a sample yet. */
  usages: Usage[]
}

export class EstimatedPages implements PageFeed {
  readonly #onSample: OnSample
  readonly #pages: () => Page[]
  readonly #machine = new MachineEstimate(monotonicNow(), cpus())
  /** The renderer of each session. */
  readonly #renderers = new Map<string, Renderer>()
  #timer: NodeJS.Timeout | undefined
  #machineWasFull = false

  constructor(onSample: OnSample, pages: () => Page[]) {
    this.#onSample = onSample
    this.#pages = pages
  }

  follow(page: Page): void {
    const renderer: Renderer = { devTools: undefined, clockOffset: Infinity, usages: [] }
    this.#renderers.set(page.session, renderer)
    void page.devTools().then((devTools) => this.#read(Object.assign(renderer, { devTools })))
    this.#timer ??= setInterval(() => void this.sampleNow(), GAP).unref()
  }

  rest(): void {
    clearInterval(this.#timer)
    this.#timer = undefined
  }

  seesWaits({ session }: Page): boolean {
    return this.#renderers.get(session)?.devTools !== undefined
  }

  async sampleNow(): Promise<void> {
    const machine = this.#machine.next(monotonicNow(), cpus())
    if (machine.busy || machine.idle) this.#machineWasFull = hadNoIdleCore(machine)
    this.#onSample(machine, ({ session }) => this.#renderers.get(session)?.usages.splice(0) ?? [])
    for (const { session } of this.#pages()) void this.#read(this.#renderers.get(session))
  }

  async #read(renderer: Renderer | undefined): Promise<void> {
    if (!renderer?.devTools || renderer.isBeingRead) return
    renderer.isBeingRead = true
    const metrics = await readMetrics(renderer.devTools)
    renderer.isBeingRead = false
    if (!metrics) return
    // An answer may come late, so the quickest one tells how Chromium's clock relates to this one.
    renderer.clockOffset = Math.min(renderer.clockOffset, monotonicNow() - metrics.Timestamp)
    const totals = {
      time: metrics.Timestamp + renderer.clockOffset,
      active: metrics.TaskDuration,
      cpu: metrics.ThreadTime,
    }
    const usage = renderer.estimate?.next(totals, this.#machineWasFull)
    renderer.estimate ??= new ThreadEstimate(OWN_THREAD, totals)
    if (usage && usage.to > usage.from) renderer.usages.push(usage)
  }
}

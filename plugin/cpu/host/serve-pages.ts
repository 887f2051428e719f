// Sends each page the CPU counts of its team, as a page cannot read them itself. On Linux they come from the sampler's
// thread, and `linux-pages.ts` picks each page's threads. Elsewhere `estimated-pages.ts` estimates them.
import type { MachineUsage, Usage } from '../../protocol.js'
import { lenientReading } from '../../timeline/readings.js'
import { createTimeline } from '../../timeline/timeline.js'
import { monotonicNow } from '../../util/realm.js'
import type { Page, PageServer } from '../../vitest/browser/channel-server.js'
import type { PageCounts } from '../../vitest/browser/channel.js'

/** Where the counts for pages come from. Their times are on the system's monotonic clock. */
export interface PageFeed {
  /** Samples come from the first call on, until `rest`. */
  follow(page: Page): void
  rest(): void
  seesWaits(page: Page): boolean
  /** Resolves once a new sample has come, or none can. */
  sampleNow(): Promise<void>
}

/** `teamOf` gives the threads that work for a page. */
export type OnSample = (machine: MachineUsage, teamOf: (page: Page) => Usage[]) => void

/** In ms. Each message wakes the page, so samples go in batches. */
const SEND_EVERY = 250
/**
 * The samples kept for each page: some minutes' worth, for a page that is blocked. Older ones still reach the page on
 * the websocket, once it is free.
 */
const MOST_KEPT = 5000

/** The pages of all projects share one machine, so a run has one of these. */
export class PageCountServer {
  readonly #feed: PageFeed
  readonly #pages = new Map<Page, { samples: PageCounts['samples']; sentUntil: number }>()

  constructor(createFeed: (onSample: OnSample, pages: () => Page[]) => PageFeed) {
    this.#feed = createFeed(
      (machine, teamOf) => this.#onSample(machine, teamOf),
      () => [...this.#pages.keys()],
    )
  }

  serve(server: PageServer): void {
    server.onOpen((page) => {
      // A session connects anew for each file.
      for (const other of this.#pages.keys()) if (other.session === page.session) this.#pages.delete(other)
      this.#pages.set(page, { samples: [], sentUntil: monotonicNow() })
      return () => this.#pages.delete(page)
    })
    server.handle('cpuCounts', async ({ since }, page) => {
      await this.#feed.sampleNow()
      return this.#countsOf(page, since)
    })
  }

  /** Call it as a page starts a file. */
  resume(page: Page): void {
    this.#feed.follow(page)
  }

  /** The lenient reading of the last `ms`, for a page that cannot be asked. */
  waitIn(page: Page, ms: number, cores: number): number {
    const period = { from: monotonicNow() - ms, to: monotonicNow() }
    const { samples } = this.#countsOf(page, period.from)
    const timeline = createTimeline()
    timeline.cpu.cores = cores
    timeline.cpu.machine = samples.map(({ machine }) => machine)
    timeline.cpu.threads = samples.flatMap(({ threads }) => threads)
    return lenientReading(timeline, period, ms)
  }

  /** Call it as a run ends. In watch mode the pages stay open. */
  rest(): void {
    this.#feed.rest()
  }

  #countsOf(page: Page, since: number): PageCounts {
    const samples = this.#pages.get(page)?.samples ?? []
    return {
      samples: samples.slice(samples.findLastIndex(({ machine }) => machine.to <= since) + 1),
      epoch: Date.now() - monotonicNow(),
      seesWaits: this.#feed.seesWaits(page),
    }
  }

  #onSample(machine: MachineUsage, teamOf: (page: Page) => Usage[]): void {
    for (const [page, state] of this.#pages) {
      if (state.samples.push({ machine, threads: teamOf(page) }) > MOST_KEPT) state.samples.splice(0, MOST_KEPT / 2)
      if (machine.to - state.sentUntil < SEND_EVERY) continue
      page.send('cpuCounts', this.#countsOf(page, state.sentUntil))
      state.sentUntil = machine.to
    }
  }
}

// Answers pages' questions about the CPU.
import type { TestProject, Vite } from 'vitest/node'
import { CPU_CHANNEL, CPU_PATH } from '../../protocol.js'
import { devToolsOf, projectOfSession, type Send } from '../../vitest/devtools.js'
import type { PageCounts } from '../../vitest/page-cpu.js'
import { answerQuestions } from '../../vitest/question-server.js'
import { EstimatedPages } from './estimated-pages.js'
import { LinuxPages } from './linux-pages.js'
import type { PageFeed } from './page-feed.js'
import type { Sampler } from './sampler.js'

/** In ms. A page connects anew for each file, so it is taken to be closed only after this long without a connection. */
const CLOSED_AFTER = 1000

interface Page {
  project: TestProject
  client: Vite.WebSocketClient
  lastNews?: string
}

/** The pages of all projects share one machine, so a run has one of these. */
class PageServer {
  readonly #feed: PageFeed
  readonly #pages = new Map<string, Page>()
  readonly #served = new WeakSet<object>()

  constructor({ thread, settings }: Sampler) {
    const devTools = async (session: string): Promise<Send | undefined> => {
      const page = this.#pages.get(session)
      return page && devToolsOf(page.project, session)
    }
    this.#feed = thread ? new LinuxPages(thread, settings.cores, devTools) : new EstimatedPages(devTools)
    this.#feed.onNews = () => this.#tellNews()
  }

  serve(project: TestProject): void {
    const { vite } = project.browser!
    if (this.#served.has(vite)) return
    this.#served.add(vite)
    vite.ws.on(CPU_CHANNEL, ({ session }: { session: string }, client: Vite.WebSocketClient) =>
      this.#greet(session, { project: projectOfSession(project, session), client }),
    )
    answerQuestions(vite, CPU_PATH, ({ session = '', since }) => this.#countsFor(session, Number(since)))
  }

  async #countsFor(session: string, since: number): Promise<PageCounts> {
    const counts = await this.#feed.countsSince(session, since)
    return { ...counts, until: counts.machine.at(-1)?.to ?? since, seesWaits: this.#feed.seesWaits(session) }
  }

  #greet(session: string, page: Page): void {
    this.#pages.set(session, page)
    this.#feed.follow(session)
    this.#tellNews()
    page.client.socket.once('close', () => setTimeout(() => this.#dropIfClosed(session, page), CLOSED_AFTER).unref())
  }

  #dropIfClosed(session: string, page: Page): void {
    if (this.#pages.get(session) !== page) return
    this.#pages.delete(session)
    this.#feed.forget(session)
    this.#tellNews()
  }

  #tellNews(): void {
    const { isContended } = this.#feed
    for (const [session, page] of this.#pages) {
      const news = { isContended, seesWaits: this.#feed.seesWaits(session) }
      if (page.lastNews === JSON.stringify(news) || page.client.socket.readyState !== page.client.socket.OPEN) continue
      page.lastNews = JSON.stringify(news)
      page.client.send(CPU_CHANNEL, news)
    }
  }
}

const servers = new WeakMap<Sampler, PageServer>()

/** Call it once the project's browser server exists. */
export function serveCpuCounts(project: TestProject, sampler: Sampler): void {
  if (!servers.has(sampler)) servers.set(sampler, new PageServer(sampler))
  servers.get(sampler)!.serve(project)
}

// Keeps the recent GPU compiles of each page, for the other pages of its browser to ask about.
import type { Vite } from 'vitest/node'
import { GPU_CHANNEL, GPU_PATH, type GpuMessage } from '../protocol.js'
import { answerQuestions } from './question-server.js'

type Compile = NonNullable<GpuMessage['compile']>

interface Page {
  project: string
  session: string
  /** Oldest first. */
  compiles: Map<number, Compile>
  /** Runs from the start of its latest compile. */
  timer?: NodeJS.Timeout
  inLongCompile?: boolean
}

/** In ms. */
const LONG_COMPILE = 20
const MOST_KEPT = 5000
/** For how many ms the compiles of a test file are kept after it has ended. */
const KEPT_FOR = 120_000

/** `wakePages` is called as a long compile ends, since others may be sleeping until it does. */
export function relayGpuCompiles(server: Vite.ViteDevServer, wakePages: () => void): void {
  const pages = new Map<Vite.WebSocketClient, Page>()
  const areNeighbours = (a: Omit<Page, 'compiles'>, b: Page): boolean =>
    a.project === b.project && a.session !== b.session

  const neighboursOf = (page: Omit<Page, 'compiles'>): Page[] =>
    [...pages.values()].filter((other) => areNeighbours(page, other))

  function tellPages(): void {
    for (const [client, page] of pages) {
      if (client.socket.readyState !== client.socket.OPEN) continue
      const others = neighboursOf(page)
      if (others.length) client.send(GPU_CHANNEL, { stalled: others.some(({ inLongCompile }) => inLongCompile) })
    }
  }

  function setLongCompile(page: Page, inLongCompile: boolean): void {
    clearTimeout(page.timer)
    if (Boolean(page.inLongCompile) === inLongCompile) return
    page.inLongCompile = inLongCompile
    tellPages()
    if (!inLongCompile) wakePages()
  }

  function greet(client: Vite.WebSocketClient, page: Page): void {
    pages.set(client, page)
    tellPages()
    client.socket.once('close', () => {
      // A page that has crashed says nothing of how its compile ended.
      for (const [id, { end }] of page.compiles) if (end === undefined) page.compiles.delete(id)
      setLongCompile(page, false)
      setTimeout(() => pages.delete(client), KEPT_FOR).unref()
    })
  }

  server.ws.on(GPU_CHANNEL, ({ project, session, compile }: GpuMessage, client: Vite.WebSocketClient) => {
    const page = pages.get(client)
    if (!compile || !page) return greet(client, { project, session, compiles: new Map() })
    page.compiles.set(compile.id, compile)
    if (page.compiles.size > MOST_KEPT) page.compiles.delete(page.compiles.keys().next().value!)
    setLongCompile(page, false)
    if (compile.end === undefined) page.timer = setTimeout(() => setLongCompile(page, true), LONG_COMPILE)
  })

  answerQuestions(server, GPU_PATH, ({ project = '', session = '', since }) => {
    const compiles = neighboursOf({ project, session }).flatMap((page) => [...page.compiles.values()])
    return compiles.filter(({ end = Infinity }) => end > Number(since))
  })
}

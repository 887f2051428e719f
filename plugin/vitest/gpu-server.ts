// Keeps the recent GPU compiles of each page, for the other pages of its browser to ask about.
import type { Vite } from 'vitest/node'
import { GPU_CHANNEL, GPU_PATH, type GpuMessage } from '../protocol.js'

type Compile = NonNullable<GpuMessage['compile']>

interface Page {
  project: string
  session: string
  /** Oldest first. */
  compiles: Map<number, Compile>
}

const MOST_KEPT = 5000
/** For how many ms the compiles of a test file are kept after it has ended. */
const KEPT_FOR = 120_000

export function relayGpuCompiles(server: Vite.ViteDevServer): void {
  const pages = new Map<Vite.WebSocketClient, Page>()
  const areNeighbours = (a: Omit<Page, 'compiles'>, b: Page): boolean =>
    a.project === b.project && a.session !== b.session

  function greet(client: Vite.WebSocketClient, page: Page): void {
    const others = [...pages].filter(([, other]) => areNeighbours(page, other))
    pages.set(client, page)
    if (others.length) for (const each of [client, ...others.map(([other]) => other)]) each.send(GPU_CHANNEL)
    client.socket.once('close', () => {
      // A page that has crashed says nothing of how its compile ended.
      for (const [id, { end }] of page.compiles) if (end === undefined) page.compiles.delete(id)
      setTimeout(() => pages.delete(client), KEPT_FOR).unref()
    })
  }

  server.ws.on(GPU_CHANNEL, ({ project, session, compile }: GpuMessage, client: Vite.WebSocketClient) => {
    if (!compile) return greet(client, { project, session, compiles: new Map() })
    const compiles = pages.get(client)?.compiles.set(compile.id, compile)
    if (compiles && compiles.size > MOST_KEPT) compiles.delete(compiles.keys().next().value!)
  })

  const handle: Vite.Connect.SimpleHandleFunction = ({ url = '' }, response) => {
    const { project = '', session = '', since } = Object.fromEntries(new URLSearchParams(url.replace(/^.*?\?/, '')))
    const others = [...pages.values()].filter((page) => areNeighbours({ project, session }, page))
    const compiles = others.flatMap((page) => [...page.compiles.values()])
    response.setHeader('Cache-Control', 'no-store')
    response.end(JSON.stringify(compiles.filter(({ end = Infinity }) => end > Number(since))))
  }
  server.middlewares.stack.unshift({ route: GPU_PATH, handle })
}

// The end of the channel in Vitest's process. The host, the session and the data of every call are checked here.
import type { TestProject, Vite } from 'vitest/node'
import { isRecord } from '../../util/check.js'
import type { DevTools } from '../../util/inspector.js'
import {
  type Call,
  type CallName,
  CHANNEL_EVENT,
  CHANNEL_PATH,
  CONNECT_COMMAND,
  type DataOf,
  type HostCalls,
  type PageEvents,
  SHAPES,
} from './channel.js'
import { devToolsOf } from './provider.js'

/** One connection of a session, which is one test file unless files share a page. */
export class Page {
  readonly session: string
  /** The instances of one browser project share a server, and each is a project with a provider of its own. */
  readonly project: TestProject
  /** The `Host` header under which the page knows the server. */
  readonly host: string
  client: Vite.WebSocketClient | undefined

  constructor(session: string, project: TestProject, host: string) {
    this.session = session
    this.project = project
    this.host = host
  }

  send<Name extends keyof PageEvents>(name: Name, data: PageEvents[Name]): void {
    const { client } = this
    if (client && client.socket.readyState === client.socket.OPEN) client.send(CHANNEL_EVENT, { name, data })
  }

  /** The page's DevTools session. Undefined outside Chromium, and with a provider that does not offer one. */
  devTools(): Promise<DevTools | undefined> {
    return devToolsOf(this.project, this.session)
  }
}

type Handler<Name extends CallName> = (
  data: DataOf<Name>,
  page: Page,
) => ReturnType<HostCalls[Name]> | Promise<ReturnType<HostCalls[Name]>>

function isWellFormed(call: unknown): call is Call {
  if (!isRecord(call) || typeof call.name !== 'string' || !Object.hasOwn(SHAPES, call.name)) return false
  const { data, name } = call
  const fits = (value: unknown, type: string): boolean =>
    value === undefined ? type.endsWith('?') : value !== null && type.replace('?', '') === typeof value
  return isRecord(data) && Object.entries(SHAPES[name as CallName]).every(([key, type]) => fits(data[key], type))
}

/** Serves the pages of one Vite server. */
export class PageServer {
  readonly vite: Vite.ViteDevServer
  readonly #pages = new Map<string, Page>()
  readonly #handlers = new Map<CallName, Handler<never>>()
  readonly #openListeners: ((page: Page) => (() => unknown) | void)[] = []

  constructor(vite: Vite.ViteDevServer) {
    this.vite = vite
    vite.ws.on(CHANNEL_EVENT, (call: unknown, client: Vite.WebSocketClient) => void this.#onMessage(call, client))
    // This goes ahead of Vite's own handlers, which would take the channel's path for a module.
    vite.middlewares.stack.unshift({ route: CHANNEL_PATH, handle: this.#onRequest })
  }

  /** Lets the sessions of `project` connect. */
  admit({ browser }: TestProject): void {
    browser!.registerCommand(
      CONNECT_COMMAND as never,
      (({ project, sessionId }: { project: TestProject; sessionId: string }, host: unknown) => {
        this.#pages.set(sessionId, new Page(sessionId, project, String(host)))
      }) as never,
    )
  }

  pageOf(session: string): Page | undefined {
    return this.#pages.get(session)
  }

  handle<Name extends CallName>(name: Name, handler: Handler<Name>): void {
    this.#handlers.set(name, handler as Handler<never>)
  }

  /** What `listener` returns is called once the page has gone. */
  onOpen(listener: (page: Page) => (() => unknown) | void): void {
    this.#openListeners.push(listener)
  }

  /** A handler that fails gives no answer, and the page then counts the time in question as run time. */
  async #answer({ name, data }: Call, page: Page): Promise<unknown> {
    try {
      return await this.#handlers.get(name)?.(data as never, page)
    } catch {
      return undefined
    }
  }

  async #onMessage(call: unknown, client: Vite.WebSocketClient): Promise<void> {
    if (!isWellFormed(call)) return
    const page = this.#pages.get(call.session)
    if (page && !page.client) this.#open(page, client)
    if (page?.client?.socket !== client.socket) return
    const result = await this.#answer(call, page)
    if (typeof call.id === 'number') page.send('reply', { id: call.id, result })
  }

  #open(page: Page, client: Vite.WebSocketClient): void {
    page.client = client
    const closers = this.#openListeners.map((listener) => listener(page))
    client.socket.once('close', () => closers.forEach((close) => close?.()))
  }

  readonly #onRequest: Vite.Connect.SimpleHandleFunction = ({ url = '', headers }, response) => {
    let call: unknown
    try {
      call = JSON.parse(new URLSearchParams(url.replace(/^.*?\?/, '')).get('call') ?? '')
    } catch {
      // A call that cannot be parsed is refused below.
    }
    const page = isWellFormed(call) ? this.#pages.get(call.session) : undefined
    if (!page || page.host !== headers.host) return void response.writeHead(403).end()
    response.setHeader('Cache-Control', 'no-store')
    void this.#answer(call as Call, page).then((result) => response.end(JSON.stringify({ result })))
  }
}

// In a page, import() fetches and evaluates in one step. So the server says when it is transforming for that page.
import type { IncomingMessage, ServerResponse } from 'node:http'
import type { Vite } from 'vitest/node'
import { PREFIX } from '../clock/check.js'
import { errorText } from '../clock/trace.js'
import { TRANSFORM_CHANNEL, type TransformEvent, type TransformRequest } from '../protocol.js'

interface ModuleRequest {
  id: number
  session: string
  url: string
  transforming: boolean
}

const VITESTS_OWN = /^\/(?:@vite\/|__vitest|@id\/(?:__x00__)?@?vitest)|\/node_modules\/@?vitest\//

const UNKNOWN_PAGE =
  `${PREFIX} Cannot tell which page asks for a module, so transforms count as run time in the browser. ` +
  'Let the browser keep cookies, update vitest-compile-clock, or set sources: { transform: false } to accept that.'

/** Vite drops parts of the query, and unwraps virtual ids, between the request and the transform. */
function pathOf(url: string): string {
  const path = url
    .replace(/[?#].*/s, '')
    .replace(/^\/@id\//, '')
    .replace('__x00__', '\0')
  try {
    return decodeURI(path)
  } catch {
    return path
  }
}

/** A module request does not say which page made it. Each session has its own cookie jar, so a cookie can. */
function sessionOf(request: IncomingMessage, response: ServerResponse): string | undefined {
  const name = `vitest-compile-clock-${request.socket.localPort}`
  const given = /[?&]sessionId=([\w-]+)/.exec(request.url ?? '')?.[1]
  if (given) response.appendHeader('Set-Cookie', `${name}=${given}; Path=/; HttpOnly; SameSite=Strict`)
  return given ? undefined : new RegExp(`${name}=([\\w-]+)`).exec(request.headers.cookie ?? '')?.[1]
}

export function announceTransforms(server: Vite.ViteDevServer): void {
  const listeners = new Map<string, Vite.WebSocketClient>()
  const requests = new Set<ModuleRequest>()
  /** Those whose cookie has come with a request. */
  const sessions = new Set<string>()
  let lastId = 0

  const tell = ({ session }: ModuleRequest, event: TransformEvent): void =>
    listeners.get(session)?.send(TRANSFORM_CHANNEL, event)
  function end(request: ModuleRequest, error?: string): void {
    if (requests.delete(request) && request.transforming) tell(request, { id: request.id, error })
  }

  server.ws.on(TRANSFORM_CHANNEL, ({ session, listening }: TransformRequest, client: Vite.WebSocketClient) => {
    if (!listening) {
      if (listeners.get(session) === client) listeners.delete(session)
      return
    }
    // The page has loaded its test file by now.
    if (!sessions.has(session)) server.config.logger.warnOnce(UNKNOWN_PAGE)
    listeners.set(session, client)
    // The first test's import may have overtaken this message.
    for (const request of requests) {
      if (request.session === session && request.transforming) tell(request, { id: request.id, url: request.url })
    }
  })

  const handle: Vite.Connect.NextHandleFunction = (incoming, response, next) => {
    const session = sessionOf(incoming, response)
    const { url = '', headers } = incoming
    if (session) sessions.add(session)
    // A fetch() of a module is a download.
    if (session && headers['sec-fetch-dest'] !== 'empty' && !VITESTS_OWN.test(url)) {
      const request = { id: ++lastId, session, url, transforming: false }
      requests.add(request)
      response.once('close', () => end(request))
    }
    next()
  }
  // In front of Vitest's middleware, which answers for the test page.
  server.middlewares.stack.unshift({ route: '', handle })

  // Only the transform counts: the rest of a request may be a slow middleware or a large file.
  const { client } = server.environments
  const transformRequest = client.transformRequest.bind(client)
  client.transformRequest = (...args) => {
    const result = transformRequest(...args)
    const path = requests.size ? pathOf(args[0]) : undefined
    const request = [...requests].find(({ url, transforming }) => !transforming && pathOf(url) === path)
    if (!request) return result
    request.transforming = true
    tell(request, { id: request.id, url: request.url })
    result.then(
      () => end(request),
      (error: unknown) => end(request, errorText(error)),
    )
    return result
  }
}

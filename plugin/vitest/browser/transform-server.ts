// In a page, import() fetches and evaluates in one step. So the server says when it is transforming for that page.
import type { IncomingMessage, ServerResponse } from 'node:http'
import type { Vite } from 'vitest/node'
import { PREFIX } from '../../util/check.js'
import { decodePath, errorText } from '../../util/format.js'
import { reportMissing } from '../../util/patch-table.js'
import type { Page, PageServer } from './channel-server.js'
import type { PageEvents } from './channel.js'

interface ModuleRequest {
  id: number
  session: string
  url: string
  transforming: boolean
}

const VITESTS_OWN = /^\/(?:@vite\/|__vitest|@id\/(?:__x00__)?@?vitest)|\/node_modules\/@?vitest\//

/** The page that Vitest opens for each session. An app may have a `sessionId` of its own in any other URL. */
const ORCHESTRATOR = /^[^?]*\/__vitest_test__\/\?(?:.*&)?sessionId=([\w-]+)/

const UNKNOWN_VITE =
  `${PREFIX} Cannot follow this Vite's transforms, so a page's are seen only as a dynamic import's wait. ` +
  'Update vitest-compile-clock, or set sources: { transform: false } to accept that.'

const UNKNOWN_PAGE =
  `${PREFIX} Cannot tell which page asks for a module, so its transforms are seen only as a dynamic import's wait. ` +
  'Let the browser keep cookies, update vitest-compile-clock, or set sources: { transform: false } to accept that.'

/** Vite drops parts of the query, and unwraps virtual ids, between the request and the transform. */
function moduleKeyOf(url: string): string {
  const path = url
    .replace(/[?#].*/s, '')
    .replace(/^\/@id\//, '')
    .replace('__x00__', '\0')
  return decodePath(path)
}

/** A module request does not say which page made it. Each session has its own cookie jar, so a cookie can. */
function sessionOf(request: IncomingMessage, response: ServerResponse): string | undefined {
  const name = `vitest-compile-clock-${request.socket.localPort}`
  const given = ORCHESTRATOR.exec(request.url ?? '')?.[1]
  if (given) response.appendHeader('Set-Cookie', `${name}=${given}; Path=/; HttpOnly; SameSite=Strict`)
  return given ? undefined : new RegExp(`${name}=([\\w-]+)`).exec(request.headers.cookie ?? '')?.[1]
}

export function announceTransforms(pages: PageServer): void {
  const server = pages.vite
  const listeners = new Map<string, Page>()
  const requests = new Set<ModuleRequest>()
  /** The sessions whose cookie has come with a request. */
  const sessions = new Set<string>()
  const pending: unknown = Reflect.get(server.environments.client, '_pendingRequests')
  if (!(pending instanceof Map)) reportMissing('pendingRequests')
  let lastId = 0

  const tell = ({ session }: ModuleRequest, event: PageEvents['transform']): void =>
    listeners.get(session)?.send('transform', event)
  function end(request: ModuleRequest, error?: string): void {
    if (requests.delete(request) && request.transforming) tell(request, { id: request.id, error })
  }

  pages.handle('watchTransforms', ({ isOn }, page) => {
    const { session } = page
    if (!isOn) {
      if (listeners.get(session) === page) listeners.delete(session)
      return
    }
    // The page has loaded its test file by this point, so its cookie must have been seen if it works at all.
    if (!(pending instanceof Map)) server.config.logger.warnOnce(UNKNOWN_VITE)
    else if (!sessions.has(session)) server.config.logger.warnOnce(UNKNOWN_PAGE)
    listeners.set(session, page)
    // The first test's import may have overtaken this message.
    for (const request of requests) {
      if (request.session === session && request.transforming) tell(request, { id: request.id, url: request.url })
    }
  })

  const handle: Vite.Connect.NextHandleFunction = (incoming, response, next) => {
    const session = sessionOf(incoming, response)
    const { url = '', headers } = incoming
    if (session) sessions.add(session)
    // A `fetch()` of a module, whose `sec-fetch-dest` is "empty", is a download and no import.
    if (session && headers['sec-fetch-dest'] !== 'empty' && !VITESTS_OWN.test(url)) {
      const request = { id: ++lastId, session, url, transforming: false }
      requests.add(request)
      response.once('close', () => end(request))
    }
    next()
  }
  // This goes in front of Vitest's middleware, which answers for the test page and would not pass it on.
  server.middlewares.stack.unshift({ route: '', handle })

  // Only the transform counts: the rest of a request may be a slow middleware or a large file.
  function follow(url: string, transform: Promise<unknown> | undefined): void {
    const path = moduleKeyOf(url)
    const request = [...requests].find((other) => !other.transforming && moduleKeyOf(other.url) === path)
    if (!request || !transform) return
    request.transforming = true
    tell(request, { id: request.id, url: request.url })
    transform.then(
      () => end(request),
      (error: unknown) => end(request, errorText(error)),
    )
  }

  // Up to 7.0.0 Vite's middleware bypasses the public `environment.transformRequest`. In every version, Vite's inner
  // `transformRequest` function first looks in the private `_pendingRequests`, and then puts the transform there unless
  // it is under way. See packages/vite/src/node/server/transformRequest.ts in Vite.
  if (!(pending instanceof Map)) return
  const get = pending.get.bind(pending) as (url: string) => { request: Promise<unknown> } | undefined
  pending.get = (url: string) => {
    if (requests.size) queueMicrotask(() => follow(url, get(url)?.request))
    return get(url)
  }
}

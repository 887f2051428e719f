// What a test page gets from the Vite server: transforms, other pages' compiles, and source maps.
import { bus } from '../clock/bus.js'
import type { LiveSpan } from '../clock/span.js'
import { CallSite } from '../platform/call-site.js'
import type { Inspector } from '../platform/inspector.js'
import { captureMethods, unspied } from '../platform/originals.js'
import { asOwnWait } from '../platform/own-waits.js'
import { Patches, type Undo } from '../platform/patch.js'
import { isChromium } from '../platform/realm.js'
import {
  GPU_CHANNEL,
  GPU_PATH,
  type GpuMessage,
  INSPECTOR_CHANNEL,
  type InspectorRequest,
  type Site,
  SLEEP_PATH,
  TRANSFORM_CHANNEL,
  type TransformEvent,
  type TransformRequest,
} from '../protocol.js'
import type { Neighbours } from '../sources/source.js'
import { JSON, Object, Promise, Reflect } from '../text/builtins.js'
import { decodePath } from '../text/format.js'
import { moved } from './moved.js'

interface Hot {
  on(event: string, listener: (data: never) => void): void
  off(event: string, listener: (data: never) => void): void
  send(event: string, data: unknown): void
}

/** What the browser's setup file hands in. */
export interface PageApi {
  hot: Hot | undefined
  DecodedMap: new (map: never, from: string) => unknown
  getOriginalPosition(
    map: never,
    position: { line: number; column: number },
  ): { source: string | null; line: number; column: number } | null
}

/** `/src/a.ts?x`, `/@fs/work/a.ts` and `/work/a.ts` as a path on the host. */
export function hostPathOf(url: string, root: string): string {
  const path = decodePath(url.replace(/^\w+:\/\/[^/]*/, '').replace(/\?.*/s, ''))
  if (path.startsWith('/@fs/')) return path.slice(4).replace(/^\/(?=\w:)/, '')
  return path.startsWith(`${root}/`) ? path : root + path
}

export function connectionOf({ hot }: PageApi): { runner: object; session: string; hot: Hot } {
  const runner = Reflect.get(globalThis, '__vitest_browser_runner__') as { sessionId?: string } | undefined
  if (!runner?.sessionId || !hot) throw moved("the page's session was not found")
  return { runner, session: runner.sessionId, hot }
}

/** Make it before any test runs. The function returned fetches a text synchronously, unseen by spies. */
function syncFetcher(): (url: string) => string {
  const { XMLHttpRequest: Request } = globalThis
  captureMethods(Request.prototype, ['open', 'send'])
  return (url) => {
    const request = unspied(new Request())
    request.open('GET', url, false)
    request.send()
    return request.responseText
  }
}

/**
 * A timeout is judged synchronously, maybe straight after a blocking read, so the server is asked so too. The function
 * returned gives undefined where there is no answer, and what is in doubt is run time.
 */
export function serverAsker(): <T>(path: string, query: Record<string, string | number>) => T | undefined {
  const fetchText = syncFetcher()
  const { encodeURIComponent: encode } = globalThis
  return <T>(path: string, query: Record<string, string | number>) => {
    // A service worker such as MSW's may ask the blocked page for the answer.
    if (navigator.serviceWorker?.controller) return undefined
    const pairs = Object.entries(query).map(([name, value]) => `${name}=${encode(value)}`)
    try {
      return JSON.parse(asOwnWait(() => fetchText(`${path}?${pairs.join('&')}`))) as T
    } catch {
      return undefined
    }
  }
}

/** The function returned blocks the page with a request that is answered late. Other browsers may run JS meanwhile. */
export function serverSleeper(): ((ms: number) => boolean) | undefined {
  const ask = serverAsker()
  return isChromium ? (ms) => ask(SLEEP_PATH, { ms }) === true : undefined
}

export function neighboursOf(page: PageApi, project: string): Neighbours {
  const { session, hot } = connectionOf(page)
  const ask = serverAsker()
  return {
    listen(callback) {
      hot.on(GPU_CHANNEL, ({ stalled }: { stalled: boolean }) => callback(stalled))
      hot.send(GPU_CHANNEL, { project, session } satisfies GpuMessage)
    },
    tell: (compile) => hot.send(GPU_CHANNEL, { project, session, compile } satisfies GpuMessage),
    ask: (since) => ask<[]>(GPU_PATH, { project, session, since }) ?? [],
  }
}

/** Makes each transform that this page waits for a span, until the undo. */
export function watchPageTransforms(page: PageApi, labelOf: (url: string) => string): Undo {
  const { runner, session, hot } = connectionOf(page)
  const open = new Map<number, LiveSpan>()
  let lastImport: CallSite | undefined

  function onEvent({ id, url, error }: TransformEvent): void {
    if (url !== undefined) {
      open.set(
        id,
        bus.open({ kind: 'transform', label: labelOf(url), counting: 'always', callSite: lastImport }, 'background'),
      )
      return
    }
    const span = open.get(id)
    open.delete(id)
    if (span) bus.close(span, error)
  }

  const patches = new Patches()
  patches.method(runner, 'wrapDynamicImport', function (original, args) {
    lastImport = new CallSite().release()
    return original.apply(this, args)
  })
  hot.on(TRANSFORM_CHANNEL, onEvent)
  hot.send(TRANSFORM_CHANNEL, { session, listening: true } satisfies TransformRequest)
  return () => {
    patches.undo()
    hot.off(TRANSFORM_CHANNEL, onEvent)
    hot.send(TRANSFORM_CHANNEL, { session, listening: false } satisfies TransformRequest)
    for (const span of open.values()) bus.close(span)
  }
}

/** Maps a position in a served module to its source. A site is read synchronously, so the module is fetched so too. */
export function pageSourceMaps(page: PageApi, root: string): (position: Site) => Site {
  const maps = new Map<string, unknown>()
  const { atob, location } = globalThis
  const fetchText = syncFetcher()

  function load(url: string, path: string): unknown {
    try {
      const text = fetchText(url)
      const encoded = /^sourceMappingURL=data:application\/json;.*?base64,(\S+)/.exec(
        text.slice(text.lastIndexOf('sourceMappingURL=data:')),
      )?.[1]
      if (!encoded) return undefined
      const json = new TextDecoder().decode(Uint8Array.from(atob(encoded), (char) => char.charCodeAt(0)))
      return new page.DecodedMap(JSON.parse(json) as never, path)
    } catch {
      return undefined // the position as it ran will do
    }
  }

  return (position) => {
    const { file: url, line, column } = position
    if (!url.startsWith(`${location.origin}/`)) return position
    const file = hostPathOf(url, root)
    if (!maps.has(url)) maps.set(url, load(url, file))
    const map = maps.get(url)
    const original = map ? page.getOriginalPosition(map as never, { line, column: column - 1 }) : null
    if (!original) return { file, line, column }
    // The map that Vite makes for an untransformed module names it with its query.
    const source = original.source && decodePath(original.source.replace(/\?.*/, ''))
    return { file: source || file, line: original.line, column: original.column + 1 }
  }
}

export function pageInspector(page: PageApi): Inspector {
  const { session, hot } = connectionOf(page)
  const answerTo = new Map<number, (result: never) => void>()
  let lastId = 0
  hot.on(INSPECTOR_CHANNEL, ({ id, result }: { id: number; result: never }) => {
    answerTo.get(id)?.(result)
    answerTo.delete(id)
  })
  return {
    send: (method, parameters) =>
      new Promise((resolve) => {
        answerTo.set(++lastId, resolve)
        hot.send(INSPECTOR_CHANNEL, { id: lastId, session, method, parameters } satisfies InspectorRequest)
      }),
    mainRealm: () => window.top!,
  }
}

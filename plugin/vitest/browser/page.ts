// What a test page gets from the Vite server: transforms, other pages' compiles, and source maps.
import type { Clock } from '../../clock/clock.js'
import type { LiveSpan } from '../../clock/span.js'
import type { Neighbours } from '../../sources/source.js'
import { CallSite, type SourceMaps } from '../../util/call-site.js'
import { decodePath } from '../../util/format.js'
import type { Inspector } from '../../util/inspector.js'
import { Patches, type Undo } from '../../util/patch.js'
import type { HostChannel, Hot } from './channel-page.js'
import type { PageEvents } from './channel.js'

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

export function neighboursOf(host: HostChannel): Neighbours {
  return {
    listen: (callback) => void host.on('neighbours', ({ stalled }) => callback(stalled)),
    tell: (compile) => host.tell('gpuCompile', compile),
    ask: (since) => host.callBlocking('gpuCompiles', { since }) ?? [],
  }
}

/** Makes each transform that this page waits for a span, until the undo. */
export function watchPageTransforms(clock: Clock, host: HostChannel, labelOf: (url: string) => string): Undo {
  const open = new Map<number, LiveSpan>()
  let lastImport: CallSite | undefined

  function onEvent({ id, url, error }: PageEvents['transform']): void {
    if (url !== undefined) {
      open.set(
        id,
        clock.open({ kind: 'transform', label: labelOf(url), counting: 'always', callSite: lastImport }, 'background'),
      )
      return
    }
    const span = open.get(id)
    open.delete(id)
    if (span) clock.close(span, error)
  }

  const patches = new Patches()
  patches.method('pageImports', host.runner, 'wrapDynamicImport', function (original, args) {
    lastImport = clock.sites.here().release()
    return original.apply(this, args)
  })
  patches.add(host.on('transform', onEvent))
  host.tell('watchTransforms', { isOn: true })
  return () => {
    patches.undo()
    host.tell('watchTransforms', { isOn: false })
    for (const span of open.values()) clock.close(span)
  }
}

/** A site is read synchronously, so its map is asked for so too. */
export function pageSourceMaps(host: HostChannel, page: PageApi, root: string): SourceMaps {
  const maps = new Map<string, unknown>()
  const { origin } = location
  return (position) => {
    const { file: url, line, column } = position
    // A query may hold a secret.
    if (!url.startsWith(`${origin}/`)) return { ...position, file: url.replace(/[?#].*/s, '') }
    const file = hostPathOf(url, root)
    if (!maps.has(url)) {
      const found = host.callBlocking('sourceMap', { url: url.slice(origin.length) })
      maps.set(url, found && 'sources' in found ? new page.DecodedMap(found as never, file) : undefined)
    }
    const map = maps.get(url)
    const original = map ? page.getOriginalPosition(map as never, { line, column: column - 1 }) : null
    if (!original) return { file, line, column }
    const source = original.source && decodePath(original.source.replace(/\?.*/, ''))
    return { file: source || file, line: original.line, column: original.column + 1 }
  }
}

export function pageInspector(host: HostChannel): Inspector {
  return {
    send: <T>(method: string, parameters?: object) =>
      host.call('inspect', { method, parameters }) as Promise<T | undefined>,
    mainRealm: () => window.top!,
  }
}

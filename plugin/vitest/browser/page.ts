// What a test page gets from the Vite server: transforms, other pages' compiles, and source maps.
import type { Clock, LateSpan } from '../../clock/clock.js'
import type { LiveSpan, SpanInit } from '../../clock/span.js'
import type { Activity } from '../../sources/activity/activity.js'
import { observeResources, type ResourceObserver } from '../../sources/activity/resources.js'
import type { Neighbours } from '../../sources/source.js'
import type { ThreadCompiles, Trace } from '../../sources/v8/events.js'
import { intersection, type Interval, union } from '../../timeline/intervals.js'
import { CallSite, type SourceMaps } from '../../util/call-site.js'
import { decodePath } from '../../util/format.js'
import type { Inspector } from '../../util/inspector.js'
import { captureMethods, unspied } from '../../util/originals.js'
import { whenDone } from '../../util/outcome.js'
import { Patches, patchOnce, type Undo } from '../../util/patch.js'
import { now } from '../../util/realm.js'
import type { HostChannel, Hot } from './channel-page.js'
import { type PageEvents, TRACE_MARK } from './channel.js'

/** What the browser's setup file hands in. */
export interface PageApi {
  hot: Hot | undefined
  DecodedMap: new (map: never, from: string) => unknown
  getOriginalPosition(
    map: never,
    position: { line: number; column: number },
  ): { source: string | null; line: number; column: number } | null
}

/** Turns a module's URL, such as `/src/a.ts?x`, `/@fs/work/a.ts` or `/work/a.ts`, into a path on the host. */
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

/**
 * Called as a dynamic import starts, which Vitest routes through the private
 * `__vitest_browser_runner__.wrapDynamicImport`. The function returned is called once the import is over.
 */
type ImportListener = () => (() => void) | undefined

const importListeners = new Set<ImportListener>()

function onEachImport({ runner }: HostChannel, listener: ImportListener): Undo {
  const unhook = patchOnce(runner, 'imports', (patches) =>
    patches.method('pageImports', runner, 'wrapDynamicImport', function (proceed) {
      const ends = Array.from(importListeners, (each) => each())
      return whenDone(proceed, () => ends.forEach((end) => end?.()))
    }),
  )
  importListeners.add(listener)
  return () => {
    importListeners.delete(listener)
    unhook()
  }
}

const FETCHED_MODULES: SpanInit = {
  kind: 'import',
  label: 'the modules of a dynamic import',
  counting: 'never',
  onlyByName: true,
}

/**
 * Credits, as late evidence, the time in which a dynamic import was fetching modules and the thread was free. A page
 * evaluates an import's modules only once it has them all, and has a resource timing entry for each fetch.
 */
export function watchPageImports(
  clock: Clock,
  host: HostChannel,
  activity: Activity,
  whileFree: (intervals: Interval[]) => Interval[],
): Undo {
  const patches = new Patches()
  let imports: Interval[] = []
  let fetches: Interval[] = []
  const ownModules = `${location.origin}/`
  function note({ name, initiatorType, startTime, responseEnd }: PerformanceResourceTiming): void {
    if (imports.length && initiatorType === 'script' && name.startsWith(ownModules)) {
      fetches.push([startTime, responseEnd])
    }
  }
  function findWaits(): LateSpan[] {
    observer!.flush()
    const intervals = whileFree(intersection(union(fetches), union(imports)))
    fetches = []
    imports = imports.filter(([, end]) => end === Infinity)
    return [{ init: FETCHED_MODULES, intervals, isBackground: true }]
  }

  let observer: ResourceObserver | undefined
  function onImport(): () => void {
    if (!observer) {
      observer = observeResources(note)
      patches.add(observer.stop)
      patches.add(clock.addLateSource(findWaits))
    }
    const interval: Interval = [now(), Infinity]
    imports.push(interval)
    const forget = activity.noteStarted(() => ({ is: 'import' }))
    return () => {
      interval[1] = now()
      forget()
    }
  }
  patches.add(onEachImport(host, onImport))
  return patches.undo
}

/**
 * V8's trace of a page. The page blocks while the browser starts the trace or hands it over, so that time is taken off
 * the test's clock.
 */
export function pageTrace(clock: Clock, host: HostChannel): Trace {
  captureMethods(Performance.prototype, ['mark', 'clearMarks'])
  const marks = unspied(performance)
  let isFound = false
  function read(): ThreadCompiles[] {
    const name = TRACE_MARK + host.runner.sessionId
    const markedAt = isFound ? undefined : marks.mark(name).startTime
    marks.clearMarks(name)
    const threads = host.callBlocking('readTrace', { markedAt })
    isFound ||= threads !== undefined
    return threads ?? []
  }
  return {
    start: () => clock.creditAsCompileTime('wasm', () => host.callBlocking('watchTrace', { isOn: true })),
    read: () => clock.creditAsCompileTime('wasm', read),
    stop: () => host.tell('watchTrace', { isOn: false }),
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
  patches.add(onEachImport(host, () => void (lastImport = clock.sites.here())))
  patches.add(host.on('transform', onEvent))
  host.tell('watchTransforms', { isOn: true })
  return () => {
    patches.undo()
    host.tell('watchTransforms', { isOn: false })
    for (const span of open.values()) clock.close(span)
  }
}

/** Maps a page's positions to their sources. A site is read synchronously, so each map takes a blocking request. */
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
    send: <T>(method: string) => host.call('inspect', { method }) as Promise<T | undefined>,
    isOpen: () => false,
    addLookTime: (ms) => host.callBlocking('addLookTime', { ms }) ?? Infinity,
    async findAwaits(marker, isWanted) {
      const isExpected = await host.call('expectBreakpoint', { marker })
      if (isExpected !== true) return isExpected || undefined
      // oxlint-disable-next-line no-debugger
      if (isWanted()) debugger
      return host.call('readAwaits', {})
    },
  }
}

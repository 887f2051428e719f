// Keeps the recent GPU compiles of each page, for the other pages of its browser to ask about.
import type { Page, PageServer } from './channel-server.js'
import type { GpuCompile } from './channel.js'

interface Compiles {
  /** The page's compiles, oldest first. */
  byId: Map<number, GpuCompile>
  /** Runs from the start of the latest compile, and fires if that turns out to be a long one. */
  timer?: NodeJS.Timeout
  isInLongOne?: boolean
}

/** In ms. A shorter compile is over before the other pages could act on the news. */
const LONG_COMPILE = 20
/** How many compiles of one page are kept. This bounds the memory, and the size of an answer. */
const MOST_KEPT = 5000
/** For how many ms the compiles of a test file are kept after it has ended, for a test that outlasts it. */
const KEPT_FOR = 120_000

export function relayGpuCompiles(server: PageServer): void {
  const pages = new Map<Page, Compiles>()
  const neighboursOf = ({ project, session }: Page): Compiles[] =>
    [...pages].flatMap(([other, compiles]) =>
      other.project === project && other.session !== session ? [compiles] : [],
    )

  function tellPages(): void {
    for (const page of pages.keys()) {
      const others = neighboursOf(page)
      if (others.length) page.send('neighbours', { stalled: others.some(({ isInLongOne }) => isInLongOne) })
    }
  }

  function setLongCompile(compiles: Compiles, isInLongOne: boolean): void {
    clearTimeout(compiles.timer)
    if (Boolean(compiles.isInLongOne) === isInLongOne) return
    compiles.isInLongOne = isInLongOne
    tellPages()
  }

  server.onOpen((page) => {
    const compiles: Compiles = { byId: new Map() }
    pages.set(page, compiles)
    tellPages()
    return () => {
      // A page that has crashed says nothing of how its compile ended.
      for (const [id, { end }] of compiles.byId) if (end === undefined) compiles.byId.delete(id)
      setLongCompile(compiles, false)
      setTimeout(() => pages.delete(page), KEPT_FOR).unref()
    }
  })

  server.handle('gpuCompile', (compile, page) => {
    const compiles = pages.get(page)!
    compiles.byId.set(compile.id, compile)
    if (compiles.byId.size > MOST_KEPT) compiles.byId.delete(compiles.byId.keys().next().value!)
    setLongCompile(compiles, false)
    if (compile.end === undefined) compiles.timer = setTimeout(() => setLongCompile(compiles, true), LONG_COMPILE)
  })

  server.handle('gpuCompiles', ({ since }, page) =>
    neighboursOf(page).flatMap(({ byId }) => [...byId.values()].filter(({ end = Infinity }) => end > since)),
  )
}

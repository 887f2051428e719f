// Finds out at which `await`s a timed-out test or a stalled phase is suspended, and puts them into words.
import type { Awaits, Site } from '../protocol.js'
import { packageOf } from '../sources/imports/loads.js'
import { brief, formatLine, plain, relativeSite } from '../util/format.js'
import type { Inspector } from '../util/inspector.js'

const OWN_PACKAGES = /^(?:@?vitest|vite$)/
/** Vite names a chunk that several packages share by its hash. */
const SHARED_CHUNK = /\/deps\/[^/]*-(?=[\w-]*[A-Z])[\w-]{8}\.js/
const LINKED_PLUGIN = /vitest-compile-clock[\\/]dist[\\/]/

/** Each marker is held here, so that it is not collected before its snapshot has been taken. */
const markers = new Set<object>()

/**
 * Makes an async function that is known to be suspended, and a closure that hears of its end. If the search of the
 * snapshot does not find this pair, it does not understand this V8's heap.
 */
function makeControl(): { held: Promise<unknown>; control: () => unknown } {
  const held = new Promise(() => {})
  const control = (): unknown => held
  void (async () => await held)().then(control)
  return { held, control }
}

interface Search {
  /** Vitest's callback for a timeout. Its scope is also that of the functions that hear of the test's end. */
  goal?: () => void
  /** For code that has no timeout: the name of Vitest's async function that is waiting for it. */
  awaiter?: string
  /** The callbacks of the pending timers. */
  callbacks?: unknown[]
  isWanted?: () => boolean
}

export async function findAwaits(inspector: Inspector, search: Search): Promise<Awaits | 'too large' | undefined> {
  const { goal, awaiter, callbacks = [], isWanted = () => true } = search
  const name = `marker${Math.random()}`
  const marker: Record<string, unknown> = { [name]: makeControl, ...(goal ? { goal } : { awaiter }), ...makeControl() }
  for (const [place, callback] of callbacks.entries()) marker[`callback${place}`] = callback ?? makeControl
  markers.add(marker)
  try {
    return await inspector.findAwaits(name, isWanted)
  } finally {
    markers.delete(marker)
  }
}

/** The name of the dependency that a script belongs to, in `node_modules` or in Vite's bundle of it. */
function dependencyOf(script: string): string | undefined {
  if (SHARED_CHUNK.test(script)) return 'a dependency'
  const name = /[\\/]node_modules[\\/]\..*[\\/]deps[\\/]([^\\/]+?)\.js/.exec(script)?.[1] ?? packageOf(script)
  return name && !OWN_PACKAGES.test(name) ? name : undefined
}

/**
 * One line for each suspended function, innermost first. Where several functions of dependencies come in a row, only
 * the outermost is listed, as that is the one that the user has called.
 */
export function describeAwaits(
  { frames, runnerScript }: Awaits,
  sourceOf: (position: Site) => Site,
  root: string,
): string[] {
  const isDependency = (script: string): boolean => script !== runnerScript && dependencyOf(script) !== undefined
  const lines = frames.flatMap(({ name, script, position }, at) => {
    if (script === runnerScript || LINKED_PLUGIN.test(script)) return []
    if (position) {
      const site = formatLine(relativeSite(root, sourceOf({ file: script, ...position })))
      // Vite's transform makes up a name for a default export.
      return [name && !name.startsWith('__vite') ? `${brief(name)} at ${site}` : site]
    }
    const dependency = dependencyOf(script)
    if (!dependency || isDependency(frames[at + 1]?.script ?? '')) return []
    return [`${name ? brief(name) : 'a function'} in ${plain(dependency)}`]
  })
  return [...new Set(lines)]
}

// Finds the functions that have the thread's time, with V8's sampling profiler.
import type { Profiler } from 'node:inspector'
import type { WorkerContext } from '../context.js'
import type { HotFunction, Site } from '../protocol.js'
import { hasSource, isLibrary } from '../util/call-site.js'
import { relativeSite } from '../util/format.js'
import { now } from '../util/realm.js'

type Node = Profiler.ProfileNode

/** A message names the few functions that have a real share of the time. */
const MOST_LISTED = 3
const LEAST_SHARE = 0.1
const NOT_JS = new Set(['(root)', '(idle)', '(program)'])
const PLUGIN = /vitest-compile-clock[\\/]dist[\\/]|^node:inspector/

const isUsers = ({ callFrame: { url } }: Node): boolean => hasSource(url) && !isLibrary(url)

/** `hitsOf` gives the number of samples of each node, by its id. */
function hotFunctionsIn(nodes: Node[], hitsOf: Map<number, number>, siteOf: (position: Site) => Site): HotFunction[] {
  const parents = new Map(nodes.flatMap((node) => (node.children ?? []).map((id) => [id, node] as const)))
  function nearest(node: Node | undefined, wanted: (node: Node) => boolean): Node | undefined {
    return !node || wanted(node) ? node : nearest(parents.get(node.id), wanted)
  }
  function placeOf({ callFrame: { url, lineNumber, columnNumber } }: Node): Site | undefined {
    return hasSource(url) ? siteOf({ file: url, line: lineNumber + 1, column: columnNumber + 1 }) : undefined
  }

  const totals = new Map<string, { node: Node; hits: number; mostHits: number }>()
  let allHits = 0
  for (const sampled of nodes) {
    const hitCount = hitsOf.get(sampled.id)
    if (!hitCount || NOT_JS.has(sampled.callFrame.functionName)) continue
    // A built-in function's time is its caller's.
    const node = nearest(sampled, (each) => hasSource(each.callFrame.url)) ?? sampled
    if (PLUGIN.test(node.callFrame.url)) continue
    allHits += hitCount
    const { functionName, url, lineNumber, columnNumber } = node.callFrame
    const key = [functionName, url, lineNumber, columnNumber].join()
    const total = totals.get(key) ?? { node, hits: 0, mostHits: 0 }
    totals.set(key, {
      node: hitCount > total.mostHits ? node : total.node,
      hits: total.hits + hitCount,
      mostHits: Math.max(hitCount, total.mostHits),
    })
  }

  // A thread that is idle still runs a few chores, which are not worth naming.
  if (allHits < LEAST_SHARE * [...hitsOf.values()].reduce((sum, hits) => sum + hits, 0)) return []
  const top = [...totals.values()].toSorted((a, b) => b.hits - a.hits).slice(0, MOST_LISTED)
  return top
    .filter(({ hits }, rank) => !rank || hits >= LEAST_SHARE * allHits)
    .map(({ node, hits }) => {
      const caller = isUsers(node) ? undefined : nearest(node, isUsers)
      const name = node.callFrame.functionName || '(anonymous)'
      return { name, site: placeOf(node), share: hits / allHits, calledFrom: caller && placeOf(caller) }
    })
}

/** The hottest functions at the times that `includes` allows. */
export type Profile = (includes?: (time: number) => boolean) => HotFunction[]

/** Starts the profiler, and resolves to a function that stops it. Where there is no profiler, the profile is empty. */
export async function startProfiler({ inspector, clock, settings }: WorkerContext): Promise<() => Promise<Profile>> {
  await Promise.all([inspector.send('Profiler.enable'), inspector.send('Profiler.start')])
  return async () => {
    const stoppedAt = now()
    const result = await inspector.send<{ profile: Profiler.Profile }>('Profiler.stop')
    if (!result) return () => []
    const { nodes, samples = [], timeDeltas = [], startTime, endTime } = result.profile
    return (includes = () => true) => {
      const hits = new Map<number, number>()
      // The profiler counts in µs, on a clock of its own.
      let time = stoppedAt - (endTime - startTime) / 1000
      for (const [index, id] of samples.entries()) {
        time += timeDeltas[index]! / 1000
        if (includes(time)) hits.set(id, (hits.get(id) ?? 0) + 1)
      }
      return hotFunctionsIn(nodes, hits, (position) => relativeSite(settings.root, clock.sites.sourceOf(position)))
    }
  }
}

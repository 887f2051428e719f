// Finds, in a heap snapshot, the suspended async functions on which a test's end depends. The search goes from each
// promise through its reactions to the functions that they resume. It relies on the undocumented names that V8 gives
// its internal objects and fields, so `findChain` first checks it on a chain that is known (`makeControl` in
// awaits.ts).

export interface HeapSnapshot {
  snapshot: { meta: { node_fields: string[]; node_types: [string[]]; edge_fields: string[]; edge_types: [string[]] } }
  nodes: number[]
  edges: number[]
  strings: string[]
}

export interface Suspended {
  /** The id of the function's generator object in the snapshot. */
  id: number
  name: string
  script: string
}

export interface Chain {
  /** The suspended functions, innermost first. */
  suspended: Suspended[]
  /**
   * With an `awaiter`: the top levels of all native modules, finished or not. A module that is at a top-level await
   * tells its importers through no promise, so no chain leads to it.
   */
  modules: Suspended[]
  /** The script of Vitest's runner, whose own functions are among `suspended`. */
  runnerScript: string
  /** Vitest's `resolve` for the task is still held by something. */
  isResolveHeld: boolean
  /** The indices, among the marker's callbacks, of those that would wake the test. */
  wakers: number[]
  hasThreadPoolWork: boolean
}

type Kind = 'promise' | 'reaction' | 'capability' | 'generator' | 'request' | 'function' | 'context'

const KINDS: [RegExp, Kind][] = [
  [/^Promise$/, 'promise'],
  [/^system \/ PromiseReaction$/, 'reaction'],
  [/^system \/ PromiseCapability$/, 'capability'],
  [/^system \/ AsyncGeneratorRequest$/, 'request'],
  [/^system \/ Context\b/, 'context'],
]

/**
 * For each kind of node, the kinds to which V8 passes its result on. The functions behind `await` and `resolve` keep
 * their target in a context.
 */
const WAKES: Record<Kind, Kind[]> = {
  promise: ['reaction'],
  reaction: ['reaction', 'function', 'promise', 'capability', 'generator'],
  capability: ['promise'],
  generator: ['promise', 'request'],
  request: ['promise', 'request'],
  function: ['context'],
  context: ['generator', 'promise', 'capability'],
}

const THREAD_POOL_WORK = /^Node \/ (?:\w+Job|FSReq\w+|Get\w+InfoReqWrap)$/

class Graph {
  readonly size: number
  readonly #heap: HeapSnapshot
  readonly #node: Record<string, number>
  readonly #edge: Record<string, number>
  readonly #firstEdge: Uint32Array
  readonly #kindsByName = new Map<string, Kind | undefined>()

  constructor(heap: HeapSnapshot) {
    const { node_fields, edge_fields } = heap.snapshot.meta
    const layout = (fields: string[]): Record<string, number> =>
      Object.fromEntries([...fields.map((field, at) => [field, at] as const), ['width', fields.length]])
    this.#heap = heap
    this.#node = layout(node_fields)
    this.#edge = layout(edge_fields)
    this.size = heap.nodes.length / node_fields.length
    this.#firstEdge = new Uint32Array(this.size + 1)
    for (let node = 0; node < this.size; node++) {
      this.#firstEdge[node + 1] = this.#firstEdge[node]! + this.field(node, 'edge_count')
    }
  }

  field(node: number, name: string): number {
    return this.#heap.nodes[node * this.#node.width! + this.#node[name]!]!
  }

  nameOf(node: number | undefined): string {
    return node === undefined ? '' : this.#heap.strings[this.field(node, 'name')]!
  }

  typeOf(node: number): string {
    return this.#heap.snapshot.meta.node_types[0][this.field(node, 'type')]!
  }

  kindOf(node: number): Kind | undefined {
    const type = this.typeOf(node)
    if (type === 'closure') return 'function'
    if (type.endsWith('string') || type === 'code') return undefined
    // The generator object of an `async function*` is named after that function, so it is known by its first field.
    const [first] = type === 'object' ? this.edgesOf(node) : []
    if (first?.type === 'internal' && first.name === 'function') return 'generator'
    const name = this.nameOf(node)
    if (!this.#kindsByName.has(name)) this.#kindsByName.set(name, KINDS.find(([pattern]) => pattern.test(name))?.[1])
    return this.#kindsByName.get(name)
  }

  *edgesOf(node: number): Generator<{ type: string; name: string; to: number }> {
    const { edges, strings, snapshot } = this.#heap
    for (let edge = this.#firstEdge[node]!; edge < this.#firstEdge[node + 1]!; edge++) {
      const read = (field: string): number => edges[edge * this.#edge.width! + this.#edge[field]!]!
      const type = snapshot.meta.edge_types[0][read('type')]!
      const name = read('name_or_index')
      yield {
        type,
        name: type === 'element' || type === 'hidden' ? String(name) : strings[name]!,
        to: read('to_node') / this.#node.width!,
      }
    }
  }

  findWithProperty(key: string): number | undefined {
    const { edges, strings, snapshot } = this.#heap
    const [name, type] = [strings.indexOf(key), snapshot.meta.edge_types[0].indexOf('property')]
    const { width, name_or_index: nameAt, type: typeAt } = this.#edge
    for (let at = 0; at < edges.length; at += width!) {
      if (edges[at + nameAt!] === name && edges[at + typeAt!] === type) {
        return this.#firstEdge.findIndex((first) => first > at / width!) - 1
      }
    }
    return undefined
  }

  /** Goes along the edges that have these names. */
  follow(start: number | undefined, ...names: string[]): number | undefined {
    return names.reduce(
      (node, wanted) => (node === undefined ? node : [...this.edgesOf(node)].find(({ name }) => name === wanted)?.to),
      start,
    )
  }

  generatorsOf(node: number): number[] {
    return [...this.edgesOf(node)].map(({ to }) => to).filter((to) => this.kindOf(to) === 'generator')
  }

  wokenBy(node: number): number[] {
    const kind = this.kindOf(node)
    if (!kind) return []
    return [...this.edgesOf(node)].flatMap(({ type, name, to }) => {
      if (type === 'context') return this.#canBeSettled(to) ? [to] : []
      const isOwnField = (type === 'internal' || type === 'hidden') && name !== 'receiver'
      return isOwnField && WAKES[kind].includes(this.kindOf(to)!) ? [to] : []
    })
  }

  /**
   * Whether a callback can settle a promise through this variable of its scope. That is so for a native `resolve`,
   * which has no script, and for a promise with a `resolve` member, as Vitest's fixtures use.
   */
  #canBeSettled(variable: number): boolean {
    const kind = this.kindOf(variable)
    if (kind === 'promise') return this.follow(variable, 'resolve') !== undefined
    return kind === 'function' && !this.scriptOf(variable)
  }

  scriptOf(fn: number | undefined): string {
    const shared = this.follow(fn, 'shared')
    const script = this.follow(shared, 'script') ?? this.follow(shared, 'script_or_debug_info')
    // The script's `name` field may be a string in pieces, which a snapshot does not spell out. So the name is taken
    // from the script's own node.
    return this.follow(script, 'name') === undefined
      ? ''
      : this.nameOf(script).replace(/^system \/ Script(?: \/ )?/, '')
  }
}

/** Maps each node that `starts` lead to onto the nodes that wake it. */
function wakersIn(graph: Graph, starts: number[]): Map<number, number[]> {
  const wakers = new Map<number, number[]>()
  const seen = new Set(starts)
  for (const node of seen) {
    for (const woken of graph.wokenBy(node)) {
      if (!wakers.get(woken)?.push(node)) wakers.set(woken, [node])
      seen.add(woken)
    }
  }
  return wakers
}

/**
 * Finds the chain of suspended functions that the marker asks for. The marker is the object that has the property
 * `markerKey`. Its `goal` and `control` are each a closure of a scope that hears of a promise's end. In the place of
 * `goal` it may have `awaiter`, the name of an async function. Its members from `callback0` on are the callbacks of
 * timers. Undefined if the function that is known to lead to `control` is not found, which means that this V8's heap is
 * not understood.
 */
export function findChain(heap: HeapSnapshot, markerKey: string): Chain | undefined {
  const graph = new Graph(heap)
  const marker = graph.findWithProperty(markerKey)
  const found = {
    promises: [] as number[],
    resolves: [] as number[],
    modules: [] as number[],
    hasThreadPoolWork: false,
  }
  for (let node = 0; node < graph.size; node++) {
    const [type, name] = [graph.typeOf(node), graph.nameOf(node)]
    if (type === 'object' && name === 'Promise') found.promises.push(node)
    else if (type === 'closure' && name === 'resolve') found.resolves.push(node)
    else if (name.startsWith('system / SourceTextModule')) found.modules.push(...graph.generatorsOf(node))
    else if (!type.endsWith('string')) found.hasThreadPoolWork ||= THREAD_POOL_WORK.test(name)
  }
  const callbacks: number[] = []
  for (let next; (next = graph.follow(marker, `callback${callbacks.length}`)) !== undefined;) callbacks.push(next)
  const wakers = wakersIn(graph, [...found.promises, ...callbacks])

  /** The nodes whose results lead to `scope`, nearest first. */
  function leadingTo(scope: number | undefined): Set<number> {
    const nodes = new Set(scope === undefined ? [] : [scope])
    for (const node of nodes) for (const waker of wakers.get(node) ?? []) nodes.add(waker)
    return nodes
  }
  const generatorsAmong = (nodes: Iterable<number>): number[] =>
    [...nodes].filter((node) => graph.kindOf(node) === 'generator')
  if (!generatorsAmong(leadingTo(graph.follow(marker, 'control', 'context'))).length) return undefined

  const functionOf = (generator: number | undefined): number | undefined => graph.follow(generator, 'function')
  const awaiterName = graph.nameOf(graph.follow(marker, 'awaiter'))
  const isAwaiter = (node: number): boolean => graph.nameOf(functionOf(node)) === awaiterName
  const awaiter = awaiterName ? generatorsAmong(wakers.keys()).find(isAwaiter) : undefined
  const goal = graph.follow(marker, 'goal', 'context')
  const nodes = leadingTo(awaiter ?? goal)
  const describe = (node: number): Suspended => ({
    id: graph.field(node, 'id'),
    name: graph.nameOf(functionOf(node)),
    script: graph.scriptOf(functionOf(node)),
  })
  return {
    suspended: generatorsAmong(nodes).toReversed().map(describe),
    modules: awaiterName ? found.modules.map(describe) : [],
    runnerScript: graph.scriptOf(functionOf(awaiter) ?? graph.follow(marker, 'goal')),
    isResolveHeld: found.resolves.some((node) => graph.follow(node, 'context') === goal),
    wakers: callbacks.flatMap((node, place) => (nodes.has(node) ? [place] : [])),
    hasThreadPoolWork: found.hasThreadPoolWork,
  }
}

// Every built-in source. The options of the plugin and of `installSources` come from here.
import { notify } from '../util/notices.js'
import type { Undo } from '../util/patch.js'
import { inNode } from '../util/place.js'
import { watchNeighbours } from './gpu-process/neighbours.js'
import { hookImports } from './imports/hooks.js'
import type { Source, SourceContext } from './source.js'
import { hookWasm } from './wasm/hooks.js'
import { watchWebGl } from './webgl/webgl.js'
import { watchWebGpu, WEBGPU_OPTION } from './webgpu/source.js'

const notHere = (): Undo => () => {}

function hookJsCompiles({ vitest }: SourceContext): Undo {
  if (vitest!.tracer) return vitest!.tracer.watchJs()
  notify('sources.js needs Node and the forks or vmForks pool, so here JavaScript compiles count as run time.')
  return notHere()
}

export const SOURCES = {
  webgpu: { during: 'always', option: WEBGPU_OPTION, hook: watchWebGpu },
  webgl: { during: 'always', hook: watchWebGl },
  wasm: { during: 'always', hook: hookWasm },
  // No timeout covers a file's own imports, so the next sources are on only during its tests.
  transform: { during: 'tests', hook: ({ vitest }: SourceContext): Undo => vitest!.watchTransforms() },
  import: {
    during: 'tests',
    hook: inNode ? hookImports : ({ vitest }: SourceContext): Undo => vitest!.watchPageImports!(),
  },
  js: { during: 'tests', offByDefault: true, hook: inNode ? hookJsCompiles : notHere },
  tracedWasm: {
    during: 'file',
    follows: ['wasm'],
    hook: ({ vitest }: SourceContext): Undo => vitest!.tracer?.watchWasm(vitest!.activity) ?? notHere(),
  },
  gpuProcess: { during: 'worker', follows: ['webgpu', 'webgl'], hook: inNode ? notHere : watchNeighbours },
} as const satisfies Record<string, Source>

type Rows = typeof SOURCES
/** The sources that have an option. Each name is also the kind of that source's spans. */
export type SourceName = { [N in keyof Rows]: Rows[N] extends { follows: unknown } ? never : N }[keyof Rows]
export type StandaloneSourceName = { [N in SourceName]: Rows[N]['during'] extends 'always' ? N : never }[SourceName]

const ROWS: [string, Source][] = Object.entries(SOURCES)

export function sourceNames(during?: Source['during']): SourceName[] {
  const rows = ROWS.filter(([, row]) => !row.follows && (!during || row.during === during))
  return rows.map(([name]) => name as SourceName)
}

/** The names of the sources with the lifetime `during` that the user's options turn on. */
export function wantedSources(during: Source['during'], options: Record<string, boolean>): string[] {
  const isOn = (names: readonly string[]): boolean => names.some((name) => options[name])
  return ROWS.filter(([name, row]) => row.during === during && isOn(row.follows ?? [name])).map(([name]) => name)
}

/** @throws TypeError if what it has to wrap is frozen. */
export function hookSource(name: string, context: SourceContext): Undo {
  const undo = (SOURCES as Record<string, Source>)[name]!.hook(context)
  context.clock.watchedKinds.add(name)
  return undo
}

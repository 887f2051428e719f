// Every built-in source, by the kind of its spans. The options of the plugin and of `installSources` come from here.
import { bus } from '../clock/bus.js'
import type { Undo } from '../platform/patch.js'
import { registry } from '../platform/registry.js'
import { Object } from '../text/builtins.js'
import { hookImports } from './imports/hooks.js'
import type { Source, SourceContext } from './source.js'
import { hookJsCompiles } from './v8-events.js'
import { hookWasm } from './wasm/hooks.js'
import { hookWebGl } from './webgl/hooks.js'
import { hookWebGpu, WEBGPU_OPTION } from './webgpu/hooks.js'

export const SOURCES = {
  webgpu: { during: 'always', option: WEBGPU_OPTION, hook: hookWebGpu },
  webgl: { during: 'always', hook: hookWebGl },
  wasm: { during: 'always', hook: hookWasm },
  // Nothing times a file's own imports.
  transform: { during: 'tests', hook: ({ vitest }: SourceContext): Undo => vitest!.watchTransforms() },
  import: { during: 'tests', hook: hookImports },
  js: { during: 'tests', offByDefault: true, hook: hookJsCompiles },
} as const satisfies Record<string, Source>

export type SourceName = keyof typeof SOURCES
export type StandaloneSourceName = {
  [N in SourceName]: (typeof SOURCES)[N]['during'] extends 'always' ? N : never
}[SourceName]

export function sourceNames(during?: Source['during']): SourceName[] {
  return (Object.keys(SOURCES) as SourceName[]).filter((name) => !during || SOURCES[name].during === during)
}

/** @throws TypeError if what it has to wrap is frozen. */
export function hookSource(name: SourceName, context: SourceContext): Undo {
  const undo = (registry.sources ??= SOURCES)[name]!.hook(context)
  bus.watchedKinds.add(name)
  return undo
}

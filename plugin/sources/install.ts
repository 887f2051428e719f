import { type Handle, handle } from '../toolkit/handle.js'
import { shared } from '../toolkit/shared.js'
import { BOOLEAN, checkOptions } from '../util/check.js'
import { Patches } from '../util/patch.js'
import { EAGER, type Source } from './source.js'
import { sourceNames, SOURCES, type StandaloneSourceName } from './table.js'

/** Each source is on unless it is `false`. */
export interface SourceOptions extends Partial<Record<Exclude<StandaloneSourceName, 'webgpu'>, boolean | undefined>> {
  /**
   * `true` hooks the realm's WebGPU, and Dawn whenever it is loaded. Or give Dawn's `globals`.
   * @default true
   */
  webgpu?: boolean | object | undefined
  /**
   * Forces lazy JIT work into spans. `'auto'` does so on software GPU drivers only, and sets no V8 flag.
   * @default false
   */
  eager?: boolean | 'auto' | undefined
}

/**
 * Makes WebGPU's, WebGL's and WebAssembly's compiles spans, in a script, page or Worker with no Vitest.
 * @throws TypeError if an option is ill-formed, or a global is frozen.
 */
export function installSources(options: SourceOptions = {}): Handle {
  const names = sourceNames('always')
  const rules = Object.fromEntries(names.map((name) => [name, (SOURCES[name] as Source).option ?? BOOLEAN]))
  checkOptions('installSources()', options, { ...rules, eager: EAGER })
  const { undo } = new Patches().allOrNone((all) => {
    for (const name of names) {
      const option: unknown = Reflect.get(options, name) ?? true
      if (option) all.add(shared.provider!.installSource(name, option, options.eager ?? false))
    }
  })
  return handle(undo)
}

import { BOOLEAN, checkOptions } from '../clock/check.js'
import { type Handle, handle } from '../clock/handle.js'
import { Patches } from '../clock/patch.js'
import { hookWasm } from './wasm.js'
import { hookWebGl } from './webgl.js'
import { hookWebGpu, isWebGpu } from './webgpu.js'

export interface SourceOptions {
  /**
   * `true` hooks the realm's WebGPU, and Dawn whenever it is loaded. Or give Dawn's `globals`.
   * @default true
   */
  webgpu?: boolean | object
  /** @default true */
  webgl?: boolean
  /** @default true */
  wasm?: boolean
  /**
   * Forces lazy JIT work into spans.
   * @default false
   */
  eager?: boolean
}

/**
 * Makes WebGPU's, WebGL's and WebAssembly's compiles spans, in a script, page or Worker with no Vitest.
 * @throws TypeError if an option is ill-formed, or a global is frozen.
 */
export function installSources(options: SourceOptions = {}): Handle {
  checkOptions('installSources()', options, {
    webgpu: {
      allows: (value) => BOOLEAN.allows(value) || isWebGpu(value),
      wanted: 'true, false or the `globals` of the webgpu package',
    },
    webgl: BOOLEAN,
    wasm: BOOLEAN,
    eager: BOOLEAN,
  })
  const { webgpu = true, webgl = true, wasm = true, eager = false } = options
  const { undo } = new Patches().allOrNone((all) => {
    if (webgpu) all.add(hookWebGpu(eager, isWebGpu(webgpu) ? webgpu : undefined))
    if (webgl) all.add(hookWebGl(eager))
    if (wasm) all.add(hookWasm(eager))
  })
  return handle(undo)
}

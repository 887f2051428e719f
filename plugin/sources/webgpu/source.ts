// Finds WebGPU's classes.
import { BOOLEAN, type Rule } from '../../util/check.js'
import { Patches, patchOnce, type Undo } from '../../util/patch.js'
import { builtin, runtime } from '../../util/realm.js'
import type { SourceContext } from '../source.js'
import { hookWebGpu } from './webgpu.js'

const listeners = new Set<(globals: unknown) => void>()

const globalsOf = (addon: { exports?: unknown } | undefined): unknown =>
  (addon?.exports as { globals?: unknown } | undefined)?.globals

/**
 * Calls back with the `globals` export of each native addon, whether it is loaded already or later. Dawn exports its
 * classes there, and installs no globals. Node loads every addon through `process.dlopen`: see
 * `lib/internal/modules/cjs/loader.js` in Node.
 */
function watchAddons(onGlobals: (globals: unknown) => void): Undo {
  // workerd has no native addons, and no path to require from.
  if (!builtin || runtime === 'workerd') return () => {}
  const { cache } = builtin('module').createRequire(builtin('process').execPath)
  for (const path in cache) {
    if (path.endsWith('.node')) onGlobals(globalsOf(cache[path]))
  }
  const process = builtin('process')
  const unhook = patchOnce(process, 'dlopen', (patches) =>
    patches.method('addons', process, 'dlopen', function (proceed, args) {
      const result = proceed()
      for (const listener of listeners) listener(globalsOf(args[0]))
      return result
    }),
  )
  listeners.add(onGlobals)
  return () => {
    listeners.delete(onGlobals)
    unhook()
  }
}

function isWebGpu(globals: unknown): boolean {
  const { GPUDevice, GPUQueue } = Object(globals) as Partial<typeof globalThis>
  return Boolean(GPUDevice?.prototype && GPUQueue?.prototype)
}

export const WEBGPU_OPTION: Rule = {
  allows: (value) => BOOLEAN.allows(value) || isWebGpu(value),
  wanted: 'true, false or the `globals` of the webgpu package',
}

/**
 * Hooks the WebGPU classes given as `option`. Without those, hooks the realm's own classes, and Dawn's whenever Dawn is
 * loaded.
 */
export function watchWebGpu({ clock, eager, option }: SourceContext): Undo {
  return new Patches().allOrNone((all) => {
    function hook(globals: unknown): void {
      if (isWebGpu(globals)) all.add(hookWebGpu(clock, globals as never, eager))
    }
    if (isWebGpu(option)) return hook(option)
    hook(globalThis)
    all.add(watchAddons(hook))
  }).undo
}

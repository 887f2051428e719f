// The bundle that a test worker loads in Node.
import { countCpuWaitInNode } from '../clock/cpu-wait/switch-on.js'
import type { ScriptLoader } from '../platform/cached-script.js'
import { loadAllParts, loadPartsWith } from '../platform/lazy.js'
import { watchNodeLoads } from '../vitest/loads.js'
import { watchNodeTransforms } from '../vitest/transform-node.js'
import type { VitestApi } from '../vitest/types.js'
import { install } from './install.js'

/** `scripts` has loaded this bundle, unless it was imported as a module. */
export function installInNode(vitest: VitestApi, scripts?: ScriptLoader): Promise<void> {
  return install(vitest, {
    async prepare({ settings, hooks }) {
      if (scripts) loadPartsWith(scripts.load)
      else await loadAllParts()
      hooks.add(countCpuWaitInNode(settings.cpu))
    },
    watchTransforms: watchNodeTransforms,
    watchLoads: watchNodeLoads,
    onFileEnd: scripts?.saveCode,
  })
}

// The bundle that a test worker loads in Node.
import { countCpuWaitInNode } from '../clock/cpu-wait/switch-on.js'
import { loadAllParts, loadPartsOnDemand } from '../platform/lazy.js'
import { runtimeName } from '../platform/realm.js'
import { watchNodeLoads } from '../vitest/loads.js'
import { watchNodeTransforms } from '../vitest/transform-node.js'
import { runningVitest } from '../vitest/types.js'
import { install } from './install.js'

/** Node itself has loaded this file, and not Vite or a vm pool. Only then does `require` find this same copy. */
function isLoadedNatively(pool: string): boolean {
  return (
    runtimeName() === 'Node' &&
    /^(?:forks|threads)$/.test(pool) &&
    !('env' in import.meta) &&
    import.meta.url.endsWith('.js')
  )
}

export function installInNode(): Promise<void> {
  return install(runningVitest(), {
    async prepare({ settings, hooks }) {
      if (isLoadedNatively(settings.pool)) loadPartsOnDemand(import.meta.url)
      else await loadAllParts()
      hooks.add(countCpuWaitInNode(settings.cpu))
    },
    watchTransforms: watchNodeTransforms,
    watchLoads: watchNodeLoads,
  })
}

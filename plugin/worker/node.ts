// The bundle that a test worker loads in Node.
import { countCpuWaitInNode } from '../clock/cpu-wait/switch-on.js'
import { watchNodeLoads } from '../vitest/loads.js'
import { watchNodeTransforms } from '../vitest/transform-node.js'
import type { VitestApi } from '../vitest/types.js'
import { install } from './install.js'

export function installInNode(vitest: VitestApi): Promise<void> {
  return install(vitest, {
    prepare: ({ settings, hooks }) => hooks.add(countCpuWaitInNode(settings.cpu)),
    watchTransforms: watchNodeTransforms,
    watchLoads: watchNodeLoads,
  })
}

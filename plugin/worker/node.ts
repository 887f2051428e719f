// The bundle that a test worker loads in Node.
import { bus } from '../clock/bus.js'
import { countCpuWaitInNode, type NodeCpu } from '../cpu/node.js'
import { namesBudget } from '../cpu/waits.js'
import { files } from '../platform/realm.js'
import { watchNodeActivity } from '../sources/activity-node.js'
import { watchNodeLoads } from '../vitest/loads.js'
import { watchNodeTransforms } from '../vitest/transform-node.js'
import type { VitestApi } from '../vitest/types.js'
import { install, type Place } from './install.js'

function readSource(file: string): string {
  try {
    return files!.readFileSync(file, 'utf8')
  } catch {
    return '' // a plugin may serve it, as Angular's does
  }
}

function nodePlace(): Place {
  let counted: NodeCpu | undefined
  return {
    prepare({ settings, hooks, activity }) {
      watchNodeActivity(activity, hooks)
      counted = countCpuWaitInNode(bus, activity, settings.cpu, hooks)
      return counted?.cpu
    },
    async startFile(file, forFile) {
      counted?.reader.setRunning(true)
      forFile.add(() => counted?.reader.setRunning(false))
      return { namesBudget: namesBudget(readSource(file)) }
    },
    watchTransforms: watchNodeTransforms,
    watchLoads: watchNodeLoads,
  }
}

export const installInNode = (vitest: VitestApi): Promise<void> => install(vitest, nodePlace)

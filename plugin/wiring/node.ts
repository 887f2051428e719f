// The bundle that a test worker loads in Node.
import { countCpuWaitInNode, type NodeCpu } from '../cpu/node.js'
import { namesBudget } from '../cpu/waits.js'
import type { WorkerSettings } from '../protocol.js'
import { watchNodeActivity } from '../sources/activity/node.js'
import { nodeInspector } from '../util/inspector.js'
import { files } from '../util/realm.js'
import { watchNodeLoads, watchNodeTransforms } from '../vitest/modules.js'
import type { VitestApi } from '../vitest/types.js'
import { install, type Place } from './worker.js'

function readSource(file: string): string {
  try {
    return files!.readFileSync(file, 'utf8')
  } catch {
    return '' // a plugin may serve it, as Angular's does
  }
}

function nodePlace(settings: WorkerSettings): Place {
  let counted: NodeCpu | undefined
  return {
    inspector: nodeInspector,
    prepare(clock, activity, hooks) {
      watchNodeActivity(activity, hooks)
      counted = countCpuWaitInNode(clock, activity, settings.cpu, hooks)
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

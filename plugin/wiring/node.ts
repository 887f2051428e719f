// The bundle that a test worker loads in Node.
import { boardWriter, lookTimeCounter } from '../blocked/board.js'
import { answerWhenBlocked, type SendProgress, watchInspectorSignal, WorkerProgress } from '../blocked/progress.js'
import { countCpuWaitInNode, type NodeCpu } from '../cpu/node.js'
import { close, ownThreadId } from '../cpu/readers/proc.js'
import { namesBudget } from '../cpu/waits.js'
import { HangNotes } from '../explain/held-promises.js'
import { nodeInspector } from '../explain/node-inspector.js'
import type { WorkerSettings } from '../protocol.js'
import { watchNodeActivity } from '../sources/activity/node.js'
import { nodeTrace } from '../sources/v8/node-trace.js'
import { files } from '../util/files.js'
import { NO_INSPECTOR } from '../util/inspector.js'
import { builtin, runtime } from '../util/realm.js'
import { watchNodeLoads, watchNodeTransforms } from '../vitest/modules.js'
import { type VitestApi, workerPlan } from '../vitest/types.js'
import { install, type Place } from './worker.js'

function readSource(file: string): string {
  try {
    return files!.readFileSync(file, 'utf8')
  } catch {
    return '' // a plugin may serve it, as Angular's does
  }
}

/** Undefined where the file cannot be reached, as under Node's permission model. The worker is not watched then. */
function openBoard(path: string | undefined): number | undefined {
  try {
    return path ? files!.openSync(path, 'r+') : undefined
  } catch {
    return undefined
  }
}

function nodePlace(settings: WorkerSettings): Place {
  const process = builtin!('process')
  const board = openBoard(settings.board)
  let write: SendProgress | undefined
  let addLookTime = lookTimeCounter(undefined, 0)
  const inspector = nodeInspector((ms) => addLookTime(ms))
  let hasLostSignal = (): boolean => false
  const progress = new WorkerProgress(
    (message) => write?.(message),
    () => ({ mayBeDebugged: inspector.isOpen() || undefined, hasLostSignal: hasLostSignal() || undefined }),
  )
  let counted: NodeCpu | undefined
  return {
    inspector,
    progress,
    openHangNotes: (folder) => new HangNotes(folder),
    openTrace: nodeTrace,
    prepare(clock, activity, hooks) {
      watchNodeActivity(activity, hooks)
      counted = countCpuWaitInNode(clock, activity, settings.cpu, hooks)
      hasLostSignal = watchInspectorSignal(hooks, () => progress.onFlagChange())
      hooks.add(() => close(board))
      return counted.cpu
    },
    async startFile(file, context, _runner, forFile) {
      counted?.reader.setRunning(true)
      forFile.add(() => counted?.reader.setRunning(false))
      if (board !== undefined) {
        const { place, later } = workerPlan(file)
        const { threadId, isMainThread } = builtin!('worker_threads')
        addLookTime = lookTimeCounter(board, place)
        write = place > 0 ? boardWriter(board, place) : undefined
        progress.startFile(context, file, {
          later,
          pid: process.pid,
          threadId,
          systemThread: settings.cpu.reader === 'linux' ? ownThreadId() : undefined,
        })
        forFile.add(answerWhenBlocked(progress, context))
        // With port 0, a fork whose inspector the watchdog opens takes any free port.
        if (isMainThread && !context.settings.isDebugging && !inspector.isOpen()) process.debugPort = 0
      }
      return { namesBudget: namesBudget(readSource(file.filepath)) }
    },
    watchTransforms: watchNodeTransforms,
    watchLoads: watchNodeLoads,
  }
}

/** Bun, Deno and workerd get nothing that relies on Node's internals: no watchdog, trace, snapshot or CPU wait. */
function otherRuntimePlace(): Place {
  return {
    inspector: NO_INSPECTOR,
    progress: new WorkerProgress(() => {}),
    openTrace: () => undefined,
    prepare: () => undefined,
    startFile: () => Promise.resolve(undefined),
    watchTransforms: watchNodeTransforms,
  }
}

export const installInNode = (vitest: VitestApi): Promise<void> =>
  install(vitest, runtime === 'Node' ? nodePlace : otherRuntimePlace)

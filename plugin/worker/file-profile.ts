// The run of a file in which the baseline finds out where the time of its slow tasks goes.
import { FILE_DETAIL, type FileDetail, type WaitedSplit, type WorkerSettings } from '../protocol.js'
import { Object, Reflect } from '../text/builtins.js'
import type { Task } from '../vitest/types.js'
import { startProfiler } from './diagnosis/profile.js'
import { explainSlowdown } from './diagnosis/slowdown.js'
import type { Owners } from './owners.js'

function withAllInside(task: Task): Task[] {
  return task.type === 'suite' ? [task, ...task.tasks.flatMap(withAllInside)] : [task]
}

/** Call it before the file loads, or V8 may have inlined the functions to be named. Call what it gives once the file has ended. */
export async function profileFile({ root, explain }: WorkerSettings): Promise<(owners: Owners) => Promise<void>> {
  const stop = await startProfiler(root)
  return async (owners) => {
    const profile = await stop()
    const { file } = owners
    const detail = Reflect.get(file.task.meta, FILE_DETAIL) as FileDetail
    const compiles = Object.values(detail.tasks)
      .flatMap(({ spans }) => spans)
      .map(({ start, end }) => ({ from: file.start + start, to: file.start + end }))
    const { cpu } = file.context
    cpu?.settle()
    detail.explanations = {}
    for (const task of withAllInside(file.task).filter(({ id }) => explain!.includes(id))) {
      const start = owners.latestOf(task)?.start
      const timing = task.meta.compileClock
      if (start === undefined || !timing) continue
      const loading: WaitedSplit | undefined = task === file.task ? detail.loading : undefined
      const period = { from: start + (loading?.wall ?? 0), to: start + timing.wall }
      const split = { ...timing, run: timing.run - (loading?.run ?? 0) }
      detail.explanations[task.id] = explainSlowdown(cpu, profile, period, split, compiles)
    }
  }
}

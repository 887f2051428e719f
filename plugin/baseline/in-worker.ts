// What the baseline measures in a test worker: the machine's speed, the strict reading of CPU wait, and where slow
// tasks spend their time.
import type { WorkerContext } from '../context.js'
import { largestPartOf } from '../explain/cause.js'
import { type Profile, startProfiler } from '../explain/profile.js'
import { FILE_DETAIL, type FileDetail, type Period, type WaitedSplit } from '../protocol.js'
import { Owners } from '../run/owners.js'
import { adapters } from '../sources/sightings.js'
import { roundMs } from '../util/format.js'
import { inNode } from '../util/place.js'
import { tasksInOrder } from '../vitest/types.js'
import { combine, runReference } from './reference.js'

/**
 * Whether some wait for a CPU since `from` may have gone unmeasured. Where waits are only estimated, the estimate
 * covers JavaScript's threads alone, and so misses a GPU driver's threads and the other processes that work for a page.
 */
function missesWaitsSince(from: number, { cpu, clock }: WorkerContext): boolean {
  if (!cpu?.seesWaits || cpu.missedWorkIn({ from, to: clock.now() })) return true
  return !cpu.seesTeam && (!inNode || adapters.size > 0)
}

function addUnexcused(detail: FileDetail, owners: Owners): void {
  const { file } = owners
  function add(key: number | 'loading', start: number, split: WaitedSplit | undefined): void {
    if (!split?.cpuWait) return
    detail.unexcused ??= { loading: undefined }
    detail.unexcused[key] = roundMs(split.cpuWait - file.context.cpu!.strict(start, split).ms)
  }
  add('loading', file.start, detail.loading)
  for (const [index, task] of tasksInOrder(file.task).entries()) {
    const attempt = owners.latestOf(task)
    if (attempt) add(index, attempt.start, task.meta.compileClock)
  }
}

function addExplanations(detail: FileDetail, owners: Owners, profile: Profile): void {
  const { file } = owners
  const { cpu, settings } = file.context
  const isWithin = (time: number, { from, to }: Period): boolean => from <= time && time <= to
  const compiles = Object.values(detail.tasks)
    .flatMap(({ spans }) => spans)
    .map(({ start, end }) => ({ from: file.start + start, to: file.start + end }))
  cpu?.settle()
  detail.explanations = {}
  for (const task of tasksInOrder(file.task).filter(({ id }) => settings.explain!.includes(id))) {
    const start = owners.latestOf(task)?.start
    const timing = task.meta.compileClock
    if (start === undefined || !timing) continue
    const loading = task === file.task ? detail.loading : undefined
    const period = { from: start + (loading?.wall ?? 0), to: start + timing.wall }
    const cause = largestPartOf({ ...timing, run: timing.run - (loading?.run ?? 0) }, cpu?.workIn(period)?.own)?.is
    const isRunTime = (time: number): boolean =>
      isWithin(time, period) && !compiles.some((each) => isWithin(time, each))
    detail.explanations[task.id] = cause && cause !== 'busy' ? { cause } : { cause, functions: profile(isRunTime) }
  }
}

/**
 * Starts the measurements for one file. Call this before the file loads, or V8 may have inlined the functions that the
 * profile should name. Call the function returned as the file ends.
 */
export async function measureForBaseline(context: WorkerContext): Promise<(owners: Owners) => Promise<void>> {
  const { reference: length, explain } = context.settings
  const stopProfiler = explain && (await startProfiler(context))
  const before = runReference(length!)
  return async (owners) => {
    const { task, start } = owners.file
    const detail = Reflect.get(task.meta, FILE_DETAIL) as FileDetail
    detail.missesWaits = missesWaitsSince(start, context) || undefined
    detail.reference = combine(before, runReference(length!), task.meta.compileClock!)
    addUnexcused(detail, owners)
    if (stopProfiler) addExplanations(detail, owners, await stopProfiler())
  }
}

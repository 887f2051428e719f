// Runs files again for the baseline: one at a time, so that they do not slow each other.
import type { TestProject, TestSpecification, Vitest } from 'vitest/node'
import { WORKER_OPTIONS, type WorkerSettings } from '../protocol.js'
import { detailOf } from '../report/model.js'
import { adapterFor } from '../vitest/host/adapter.js'
import { runUnreported } from '../vitest/host/rerun.js'
import { type FileRun, measure } from './measure.js'

/**
 * Turns off the shader caches that Mesa and NVIDIA keep on disk. The first run has filled them, which would hide a
 * slower compile from the reruns.
 */
const NO_SHADER_CACHE = { MESA_SHADER_CACHE_DISABLE: 'true', __GL_SHADER_DISK_CACHE: '0' }

export function isGuarded(project: TestProject): boolean {
  return !adapterFor(project.vitest.version).holdsBenchmarks?.(project)
}

export function askWorkers(
  vitest: Vitest,
  { reference, explain }: Pick<WorkerSettings, 'reference' | 'explain'>,
): void {
  for (const project of vitest.projects.filter(isGuarded)) {
    const settings = Reflect.get(project.getProvidedContext(), WORKER_OPTIONS) as WorkerSettings | undefined
    if (!settings) continue
    project.provide(WORKER_OPTIONS as never, { ...settings, reference, explain } as never)
  }
}

export interface RerunPlan {
  isCancelled(): boolean
  needsAnother(run: FileRun): boolean
  /** The ids of the tests and files whose time is to be explained in the end. */
  toExplain(run: FileRun): string[]
  /**
   * Whether reruns turn the driver's shader cache off. False for a file whose times were recorded with the cache on.
   */
  startsCold(run: FileRun): boolean
}

/**
 * Runs a file again as often as `plan` asks. The results are added to the file's detail, so that they also reach a blob
 * report.
 */
export async function measureAgain(vitest: Vitest, specification: TestSpecification, plan: RerunPlan): Promise<void> {
  const module = specification.testModule!
  const detail = detailOf(module)!
  const run = measure(module)!
  // If a rerun fails, the verdict says that the file could not be measured again.
  const runOnce = (): Promise<FileRun | undefined> =>
    runUnreported(vitest, specification, measure).catch(() => undefined)
  const switches = plan.startsCold(run)
    ? Object.entries(NO_SHADER_CACHE).filter(([name]) => !(name in process.env))
    : []
  for (const [name, value] of switches) process.env[name] = value
  try {
    askWorkers(vitest, { reference: 'long' })
    detail.reruns = run.reruns
    while (!plan.isCancelled() && plan.needsAnother(run)) {
      const again = await runOnce()
      if (!again) break
      run.reruns.push(again.first)
    }
    const explain = plan.toExplain(run).map((id) => run.taskIds.get(id)!)
    if (!explain.length || plan.isCancelled()) return
    askWorkers(vitest, { reference: 'short', explain })
    detail.explanations = (await runOnce())?.explanations
  } finally {
    for (const [name] of switches) delete process.env[name]
  }
}

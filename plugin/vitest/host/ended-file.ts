// Finishes a file whose worker or page cannot, so that the run goes on and ends as any failed run does.
import { resolve } from 'node:path'
import type { RunnerTask } from 'vitest'
import type { TestProject, TestSpecification, Vitest } from 'vitest/node'
import type { Site, TaskOutcome, UnsentLog } from '../../protocol.js'
import { errorText, plural } from '../../util/format.js'
import type { Proceed } from '../../util/guard.js'
import { missing } from '../../util/patch-table.js'
import { Patches, replace } from '../../util/patch.js'
import { tasksInOrder } from '../types.js'

type Result = NonNullable<RunnerTask['result']>

/** Vitest's private `_testRun`, which takes what workers send. See packages/vitest/src/node/test-run.ts in Vitest. */
interface TestRun {
  log(log: object): Promise<void>
  updated(packs: [id: string, result: Result, meta: object][], events: [id: string, event: string][]): Promise<void>
}

/** A task's full name, as Vitest's reporters print it. */
export function titleOf({ state }: Vitest, id: string): string | undefined {
  const names: string[] = []
  const task = state.idMap.get(id)
  for (let each = task; each && each !== each.file; each = each.suite) names.unshift(each.name)
  return task && [task.file.name, ...names].join(' > ')
}

const isFinal = (result: Result | undefined): boolean =>
  result !== undefined && !['run', 'queued'].includes(result.state)

export const projectOf = (vitest: Vitest, fileId: string): TestProject =>
  vitest.getProjectByName(vitest.state.idMap.get(fileId)?.file.projectName ?? '')

export interface Ending {
  /** The results that were never sent. */
  outcomes: TaskOutcome[]
  /** The ids of the tasks that may be to blame. The first that is a test is failed or, if none is, the last. */
  suspects: (string | undefined)[]
  /** The lines of the error's message. */
  lines: string[]
  /** Where the thread was, innermost first. The files are relative to the project's root. */
  frames: { name: string; site: Site }[]
  logs: UnsentLog[]
}

export async function finishFile(vitest: Vitest, fileId: string, ending: Ending): Promise<void> {
  const { outcomes, suspects, lines, frames, logs } = ending
  const { idMap } = vitest.state
  if (!idMap) throw missing('taskState')
  const culprit = suspects.find((id) => idMap.get(id!)?.type === 'test') ?? suspects.at(-1)
  const unsent = new Map(outcomes.map((outcome) => [outcome.id, outcome]))
  const { root } = projectOf(vitest, fileId).config
  const stacks = frames.map(({ name, site }) => ({
    ...site,
    method: name,
    file: resolve(root, site.file).replaceAll('\\', '/'),
  }))
  const error = { name: 'Error', message: '', stack: '', stacks }
  const packs: Parameters<TestRun['updated']>[0] = []
  const events: Parameters<TestRun['updated']>[1] = []
  let notRun = 0

  function finish(task: RunnerTask): Result['state'] {
    const kind = task.type === 'test' ? 'test' : 'suite'
    const holdsCulprit = tasksInOrder(task).some(({ id }) => id === culprit)
    if (isFinal(task.result) && !unsent.has(task.id) && !holdsCulprit) return task.result!.state
    if (!task.result || task.result.state === 'queued') events.push([task.id, `${kind}-prepare`])
    const eventsBefore = events.length
    const inner = task.type === 'suite' ? task.tasks.map(finish) : []
    const outcome = task.id === culprit ? undefined : unsent.get(task.id)
    const state =
      holdsCulprit || inner.includes('fail')
        ? 'fail'
        : inner.includes('pass')
          ? 'pass'
          : task.mode === 'todo'
            ? 'todo'
            : 'skip'
    const result = (outcome?.result as Result | undefined) ?? { ...task.result, state }
    if (task.id === culprit) result.errors = [...(result.errors ?? []), error]
    if (kind === 'test' && !outcome && !holdsCulprit && task.mode === 'run') notRun++
    // Vitest itself reports the children of a skipped suite, so their events are dropped here.
    if (kind === 'suite' && result.state === 'skip') events.length = eventsBefore
    packs.push([task.id, result, { ...task.meta, ...(outcome?.timing && { compileClock: outcome.timing }) }])
    events.push([task.id, `${kind}-finished`])
    return result.state
  }

  finish(idMap.get(fileId)!)
  error.message = [...lines, ...(notRun ? [`- ${plural(notRun, 'later test')} of this file did not run.`] : [])].join(
    '\n',
  )
  const stackLines = stacks.map(
    ({ method, file, line, column }) => `    at ${method || '<anonymous>'} (${file}:${line}:${column})`,
  )
  error.stack = [`Error: ${error.message}`, ...stackLines].join('\n')
  const testRun = Reflect.get(vitest, '_testRun') as Partial<TestRun> | undefined
  if (!testRun?.updated) throw missing('taskUpdates')
  for (const log of logs) await testRun.log?.({ ...log, taskId: culprit, time: Date.now(), size: 1 })
  await testRun.updated(packs, events)
}

interface Pool {
  runTests(specifications: TestSpecification[], invalidates?: string[]): Promise<void>
}

/**
 * Whether a pool's error is for the exit of the worker that ran `path`. Vitest 5 names the worker's files. The errors
 * of 4.1 are all alike, so any one of them will do.
 */
function isExitOf(error: unknown, path: string | undefined): boolean {
  const text = errorText((error as Error).cause)
  return text === 'Worker exited unexpectedly' || (/exited unexpectedly/.test(text) && text.includes(path!))
}

/** Vitest leaves `bail` to the worker in which a test has failed, and an ended one cannot ask for it. */
export function bailIfDue(vitest: Vitest): void {
  const { bail } = vitest.config
  if (bail && vitest.state.getCountOfFailedTests() >= bail) void vitest.cancelCurrentRun('test-failure')
}

/**
 * Patches `runTests` of Vitest's private `pool` (see `createPool` in Vitest). Call the function returned just before a
 * worker is ended. The worker's exit is then no error of the run's, and the files that it would have run next go to a
 * new worker.
 */
export function survivePoolErrors(vitest: Vitest): (laterFiles: string[], fileId: string) => void {
  const ended: { laterFiles: string[]; fileId: string }[] = []

  async function runTests(this: Pool, proceed: Proceed, args: unknown[]): Promise<void> {
    const errors: unknown[] = []
    const patches = new Patches()
    for (let next = args[0] as TestSpecification[]; next.length;) {
      args[0] = next
      const failures = await (proceed() as Promise<void>).then(
        (): unknown[] => [],
        (error: unknown) => (error instanceof AggregateError ? (error.errors as unknown[]) : [error]),
      )
      const gone = ended.splice(0)
      for (const { fileId } of gone) {
        const exit = failures.findIndex((error) => isExitOf(error, vitest.state.idMap.get(fileId)?.file.filepath))
        if (exit >= 0) failures.splice(exit, 1)
      }
      errors.push(...failures)
      const isLater = ({ moduleId, project }: TestSpecification): boolean =>
        gone.some(({ laterFiles, fileId }) => laterFiles.includes(moduleId) && projectOf(vitest, fileId) === project)
      next = next.filter(isLater)
      // Vitest 4.1 would apply `shard` again to the files that are left, and so run only some of them.
      if (next.length) patches.add(replace(vitest.config, 'shard', undefined))
    }
    patches.undo()
    if (errors.length) throw new AggregateError(errors, 'Errors occurred while running tests.')
  }

  // Vitest makes its pool as the first run starts.
  let pool = Reflect.get(vitest, 'pool') as Pool | undefined
  function set(value: Pool | undefined): void {
    pool = value
    if (pool) new Patches().method('pool', pool, 'runTests', runTests)
  }
  set(pool)
  Object.defineProperty(vitest, 'pool', { configurable: true, get: () => pool, set })
  return (laterFiles, fileId) => void ended.push({ laterFiles, fileId })
}

// The parts of Vitest that the worker uses. The setup file hands them in, so that they come from the running Vitest.
import { missing } from '../util/patch-table.js'
import { builtin } from '../util/realm.js'

import type * as Vitest from 'vitest'

export type VitestApi = Pick<
  typeof Vitest,
  'afterAll' | 'aroundEach' | 'chai' | 'expect' | 'inject' | 'TestRunner' | 'vi'
>
export type Test = Vitest.RunnerTestCase
export type Suite = Vitest.RunnerTestSuite
export type File = Vitest.RunnerTestFile
export type Task = Test | Suite
export type TestContext = Vitest.TestContext

/** The file that is being collected. */
export function currentFile({ TestRunner }: VitestApi): File {
  return TestRunner.getCurrentSuite().file
}

/**
 * In Node: the running Vitest's API, from the private global that its `setupGlobalEnv` defines. An import could load a
 * second copy, as it does on Windows where the drive letter's case differs.
 */
export function runningVitest(): VitestApi {
  const vitest = Reflect.get(globalThis, '__vitest_index__') as VitestApi | undefined
  if (!vitest) throw missing('workerApi')
  return vitest
}

/** A task and all inside it, depth first. */
export function tasksInOrder(task: Task): Task[] {
  return task.type === 'suite' ? [task, ...task.tasks.flatMap(tasksInOrder)] : [task]
}

/**
 * In Node: the worker's place in its pool, and the files that it has been given after this one. The files come from the
 * private `__vitest_worker__.ctx`.
 */
export function workerPlan({ filepath }: File): { place: number; later: string[] } {
  const { ctx } = Object(Reflect.get(globalThis, '__vitest_worker__')) as { ctx?: { files?: { filepath: string }[] } }
  const paths = ctx?.files?.map((each) => each.filepath) ?? []
  return { place: Number(builtin!('process').env.VITEST_POOL_ID), later: paths.slice(paths.indexOf(filepath) + 1) }
}

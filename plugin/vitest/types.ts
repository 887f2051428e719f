// The parts of Vitest that the worker uses. The setup file hands them in, so that they come from the running Vitest.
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

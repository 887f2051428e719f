import { expect, onTestFinished } from 'vitest'
import { chromium, swiftShader } from '../../fixtures/support/machine.js'
import { Project } from './project.js'

export const hasGpu = Boolean(chromium && swiftShader)
export const NODE_AND_CHROMIUM = [{ where: 'Node' }, ...(hasGpu ? [{ where: 'Chromium', browser: true }] : [])]

/** A project that lasts for one test. That of a failed test stays, to be looked at. */
export function makeProject(settings) {
  const project = new Project(settings)
  onTestFinished(({ task }) => void (task.result.state === 'pass' && project.remove()))
  return project
}

function mismatch({ name, state, errors }, pattern, otherwise) {
  const messages = errors.map(({ message }) => message).join('\n')
  const holds = pattern ? new RegExp(pattern, 's').test(messages) : state ? otherwise.includes(state) : !messages
  return holds ? [] : [`${name}: wanted ${pattern ? `/${pattern}/` : 'a pass'}, got ${state}. ${messages}`]
}

/** Checks that each case ended as its meta says. */
export function expectVerdicts(run) {
  const wrong = [
    ...run.tests.flatMap((test) =>
      mismatch(test, test.meta.failsWith, test.meta.suiteFailsWith ? ['passed', 'skipped'] : ['passed']),
    ),
    ...run.files.flatMap(({ suites }) => suites).flatMap((suite) => mismatch(suite, suite.meta.suiteFailsWith)),
    ...[...run.errors, ...run.files.flatMap(({ errors }) => errors)].map(({ message }) => message),
  ]
  expect(wrong).toEqual([])
  expect(run.tests.length, run.output).toBeGreaterThan(0)
  const unbalanced = run.tests.filter(
    ({ meta: { compileClock: time } }) =>
      time && !(Math.abs(time.wall - time.compile - time.run) < 0.01 && time.run >= 0),
  )
  expect(unbalanced).toEqual([])
  return run
}

/** Runs the named files of fixtures/cases in a real Vitest. */
export async function runCases(names, { args, env, copy = [], ...settings } = {}) {
  const project = makeProject({ copy: [...names.map((name) => `cases/${name}.test.js`), ...copy], ...settings })
  return expectVerdicts(await project.run(['--no-file-parallelism', ...(args ?? [])], env))
}

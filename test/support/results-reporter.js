import { writeFileSync } from 'node:fs'
import { switchLoad } from './load.js'

const errorsOf = (errors = []) =>
  errors.map(({ name, message, stacks = [] }) => ({
    name,
    message,
    frames: stacks.map(({ file, line }) => ({ file, line })),
  }))

export default class ResultsReporter {
  onTestModuleQueued() {
    switchLoad(true)
  }

  onTestCaseAnnotate(_, { type, message }) {
    if (type === 'load') switchLoad(message === 'on')
  }

  onTestRunEnd(modules, unhandled) {
    switchLoad(false)
    const tests = modules
      .flatMap((module) => [...module.children.allTests()])
      .map((test) => {
        const { state, errors } = test.result()
        const { name, fullName, module, project } = test
        const { duration, retryCount } = test.diagnostic() ?? {}
        return {
          name,
          fullName,
          file: module.relativeModuleId,
          project: project.name,
          state,
          errors: errorsOf(errors),
          meta: test.meta(),
          duration,
          retryCount,
        }
      })
    const files = modules.map((module) => ({
      name: module.relativeModuleId,
      meta: module.meta(),
      errors: errorsOf(module.errors()),
      suites: [...module.children.allSuites()].map((suite) => ({
        name: suite.name,
        isSkipped: suite.state() === 'skipped',
        meta: suite.meta(),
        errors: errorsOf(suite.errors()),
      })),
    }))
    writeFileSync('results.json', JSON.stringify({ tests, files, errors: errorsOf(unhandled) }))
  }
}

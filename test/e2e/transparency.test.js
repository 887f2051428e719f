import { describe, expect, test } from 'vitest'
import { makeProject, NODE_AND_CHROMIUM } from '../support/cases.js'

const withoutSplit = ({ name, message }) => [name, message?.replace(/^- Run time .*\n?(?: *- .*\n?)*/m, '').trim()]

function verdicts({ tests, files, errors, code }) {
  return {
    code,
    tests: tests
      .map(({ fullName, state, retryCount, meta, errors: own }) => ({
        fullName,
        state,
        retryCount,
        saw: meta.saw,
        errors: own.map(withoutSplit),
      }))
      .toSorted((a, b) => a.fullName.localeCompare(b.fullName)),
    suites: files.flatMap(({ suites }) => suites).map(({ name, errors: own }) => [name, own.map(withoutSplit)]),
    unhandled: errors.map(withoutSplit),
  }
}

async function expectSameAsStock(settings, args) {
  const stock = await makeProject({ ...settings, stock: true }).run(args)
  const run = await makeProject(settings).run(args)
  expect(stock.tests.length, stock.output).toBeGreaterThan(1)
  expect(verdicts(run)).toEqual(verdicts(stock))
  return run
}

const FEATURES = { copy: ['transparency'], test: { tags: [{ name: 'hasty', timeout: 20 }] } }

describe.for(NODE_AND_CHROMIUM)('in $where', ({ browser }) => {
  test("Vitest's features and the hooked platform behave as they do without the plugin", async () => {
    const run = await expectSameAsStock({ ...FEATURES, browser })
    expect(run.errors).toHaveLength(1)
  })
})

test('so does bail', () =>
  expectSameAsStock(FEATURES, ['features', '--bail=1']).then(({ code }) => expect(code).toBe(1)))

test('so does cancelling a run', async () => {
  const files = {
    'a.test.js':
      "import { test } from 'vitest'\ntest('stuck', ({ annotate }) => annotate('cancel').then(() => new Promise(() => {})), 0)\ntest('next', () => {})",
    'cancel.js':
      "export default class { onInit(vitest) { this.vitest = vitest } onTestCaseAnnotate() { this.vitest.cancelCurrentRun('keyboard-input') } }",
  }
  const run = await expectSameAsStock({ files }, ['--reporter=./cancel.js'])
  expect(run.test('next').state).toBe('skipped')
})

test('so does a custom runner', async () => {
  const runner = `import { TestRunner } from 'vitest'
export default class extends TestRunner {
  async runTask(test) { test.meta.saw = 'run by the runner'; await TestRunner.getTestFn(test)() }
  extendTaskContext(context) { return Object.assign(super.extendTaskContext(context), { extra: 1 }) }
}`
  const run = await expectSameAsStock(
    { ...FEATURES, files: { 'runner.js': runner }, test: { ...FEATURES.test, runner: './runner.js' } },
    ['features'],
  )
  expect(run.test('mock').meta).toMatchObject({ saw: 'run by the runner', compileClock: { count: 0 } })
})

import { describe, expect, test } from 'vitest'
import { hasGpu, makeProject, NODE_AND_CHROMIUM } from '../support/cases.js'

const withoutSplit = ({ name, message }) => [
  name,
  message?.replace(/^- (?:It was mostly|Run time) .*\n?(?: *- .*\n?)*/m, '').trim(),
]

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

const FEATURES = {
  copy: ['features.test.js', 'platform.test.js', 'dependency.js'].map((name) => `transparency/${name}`),
  test: { tags: [{ name: 'hasty', timeout: 20 }] },
}

describe.for(NODE_AND_CHROMIUM)('in $where', ({ browser }) => {
  test("Vitest's features and the hooked platform behave as they do without the plugin", async () => {
    const run = await expectSameAsStock({ ...FEATURES, browser })
    expect(run.errors).toHaveLength(1)
  })

  test.runIf(hasGpu)('so does the GPU, with primers, and its spies hear no more', async () => {
    const run = await expectSameAsStock({ copy: ['transparency/gpu.test.js'], browser, options: { eager: true } })
    expect(run.code, run.output).toBe(0)
    expect(run.test('spies on WebGPU').meta).toMatchObject({
      saw: { 'GPUQueue.submit': 2 },
      compileClock: { count: 2 },
    })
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

test("fake timers take over a setup file's polyfill", async () => {
  const files = {
    'setup.js': 'globalThis.requestAnimationFrame = globalThis.polyfill = () => {}',
    'a.test.js': `import { expect, test, vi } from 'vitest'
test('faked', () => (vi.useFakeTimers(), expect(requestAnimationFrame).not.toBe(polyfill)))`,
  }
  const run = await makeProject({ files, test: { setupFiles: ['setup.js'] } }).run()
  expect(run.test('faked')?.state, run.output).toBe('passed')
})

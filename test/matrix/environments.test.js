import { readFileSync, renameSync, symlinkSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { expectVerdicts, hasGpu, makeProject, runCases } from '../support/cases.js'
import { installPackage, LINE } from '../support/project.js'

const BASICS = readFileSync(new URL('../../fixtures/cases/basics.test.js', import.meta.url), 'utf8')
const SECOND_FILE = { 'cases/second.test.js': BASICS }
const count = (text, pattern) => text.match(new RegExp(pattern, 'g'))?.length ?? 0

describe('the clock pauses', () => {
  test.for([{ pool: 'vmThreads' }, { isolate: false }])('in two files with %j', async (config) => {
    const run = await runCases(['basics'], { files: SECOND_FILE, test: { ...config, maxWorkers: 1 } })
    expect(run.files.map(({ meta }) => meta.compileClock.byKind.wasm.count)).toEqual([1, 1])
  })

  test.runIf(hasGpu)('in two files of one page', () =>
    runCases(['basics'], { files: SECOND_FILE, browser: true, test: { isolate: false } }),
  )
  test.runIf(hasGpu)('in two pages, which fetch the setup file only once on Vitest 5', async () => {
    const sees = `test('sees', ({ task }) => {
  task.meta.fetched = performance.getEntriesByType('resource').find(({ name }) => name.includes('setup-browser')).transferSize
})`
    const files = { 'cases/a.test.js': `${BASICS}\n${sees}`, 'cases/b.test.js': `${BASICS}\n${sees}` }
    const { tests } = expectVerdicts(await makeProject({ files, browser: true, test: { maxWorkers: 1 } }).run())
    expect(tests.filter(({ name }) => name === 'sees').map(({ meta }) => meta.fetched > 0)).toEqual([true, LINE < 5])
  })
  test('in jsdom', () => runCases(['basics'], { test: { environment: 'jsdom' } }))

  test('under coverage, which does not list the plugin', async () => {
    // Coverage skips node_modules, so the package lies in the project, as in a monorepo.
    const coverage = { enabled: true, reportOnFailure: true, reporter: ['json-summary'] }
    const project = makeProject({ copy: ['cases/basics.test.js'], test: { coverage } })
    installPackage(project.root)
    renameSync(project.path('node_modules/vitest-compile-clock'), project.path('linked'))
    symlinkSync(project.path('linked'), project.path('node_modules/vitest-compile-clock'), 'junction')
    expectVerdicts(await project.run())
    const covered = Object.keys(project.json('coverage/coverage-summary.json')).join('\n')
    expect(covered).toMatch('support/wasm.js')
    expect(covered).not.toMatch('linked/')
  })

  test('in a vm environment that has no performance and no setInterval', async () => {
    // Vitest 5 itself cannot start without it.
    const needed = LINE === 5 ? 'performance' : ''
    const files = {
      'bare.js': `import { createContext } from 'node:vm'
export default { name: 'bare', viteEnvironment: 'ssr', setupVM() {
  const context = createContext({ setTimeout, clearTimeout, AbortController, Event, EventTarget, TextDecoder, URL, ${needed} })
  return { getVmContext: () => context, teardown() {} }
} }`,
      'a.test.js': `import { test } from 'vitest'
import { compile } from 'vitest-compile-clock/core'
const spin = (ms) => { for (const start = Date.now(); Date.now() - start < ms;); }
test('pauses', { timeout: 300 }, () => compile('slow', () => spin(600)))
test('expires', { timeout: 20, meta: { failsWith: 'timed out' } }, () => spin(100))`,
    }
    expectVerdicts(await makeProject({ files, test: { pool: 'vmThreads', environment: './bare.js' } }).run())
  })

  test('under --mode benchmark', () => runCases(['basics'], { args: ['--mode', 'benchmark'] }))

  test("where plugins named vitest* are dropped from the user's config, as Angular does", () =>
    runCases(['basics'], {
      stock: true,
      plugins: "...[compileClock()].filter(({ name }) => !name.startsWith('vitest'))",
    }))

  test("in a setup file's hooks, even if setup files run in parallel", () => {
    const setup =
      "import { beforeAll } from 'vitest'\nimport { asyncCompile, LIMIT } from './support/cases.js'\nbeforeAll(() => asyncCompile(), LIMIT)"
    return runCases(['basics'], {
      files: { 'setup.js': setup },
      test: { setupFiles: ['setup.js'], sequence: { setupFiles: 'parallel' } },
    })
  })
})

describe('with projects', () => {
  test('it pauses in each, and one summary covers them', async () => {
    const projects =
      "[{ extends: true, test: { name: 'a' } }, { extends: false, plugins: [compileClock()], test: { name: 'b' } }]"
    const { output, tests } = await runCases(['basics'], { test: `{ projects: ${projects} }` })
    expect(new Set(tests.map(({ project }) => project))).toEqual(new Set(['a', 'b']))
    expect([count(output, 'Compile time by kind'), count(output, 'does not reach')]).toEqual([1, 0])
  })

  test("one that lists the plugin itself is told of the root's options that it loses", async () => {
    const config = `import { compileClock } from 'vitest-compile-clock/plugin'
export default { plugins: [compileClock({ runBudget: 50, reporter: false })], test: { projects: [
  { extends: false, plugins: [compileClock()], test: { name: 'own' } }, { extends: true, test: { name: 'heir' } }] } }`
    const files = { 'vitest.config.js': config, 'a.test.js': "import { test } from 'vitest'\ntest('a', () => {})" }
    const { stderr } = await makeProject({ files }).run()
    expect(stderr.match(/The project .* apply/g)).toEqual([
      expect.stringMatching(/own.*root config's runBudget does not/),
    ])
  })

  test('one that the plugin does not reach is named', async () => {
    const files = { 'a.test.js': "import { test } from 'vitest'\ntest('a', () => {})" }
    const { stderr } = await makeProject({
      files,
      test: { projects: [{ extends: false, test: { name: 'missed' } }] },
    }).run()
    expect(stderr).toMatch(/does not reach this project.*"missed".*extends: true/)
  })

  test('one that a glob found is told to take the plugin itself', async () => {
    const source = "import { test } from 'vitest'\ntest('a', () => {})"
    const files = {
      'libs/a/a.test.js': source,
      'libs/a/vitest.config.js': 'export default {}',
      'libs/b/b.test.js': source,
    }
    const { stderr } = await makeProject({ files, test: { projects: ['libs/*'] } }).run()
    expect(stderr).toMatch(/"a": add `plugins.*` to libs.a.vitest.config.js.\n +"b": put a Vitest config .* in libs.b/)
    expect(stderr).not.toMatch('extends')
  })
})

test('runBudget fails no benchmark', async () => {
  const source = {
    4: "import { bench } from 'vitest'\nbench('sum', () => {}, { time: 50 })",
    5: "import { test } from 'vitest'\ntest('sum', ({ bench }) => bench('sum', () => {}).run({ time: 50 }))",
  }[LINE]
  const run = await makeProject({ files: { 'a.bench.js': source }, options: { runBudget: 1 } }).vitest([
    'bench',
    '--run',
  ])
  expect(run).toMatchObject({ code: 0, stdout: expect.stringContaining('sum') })
})

describe('options reach the tests', () => {
  const files = {
    'a.test.js': `import { expect, test } from 'vitest'
import { compile } from 'vitest-compile-clock/core'
import { hang, spin } from './support/time.js'
test('slow', () => spin(30))
test('slow compile', { meta: { compileTimeout: 60_000 } }, () => expect(() => compile('a', () => spin(30))).not.toCompile({ budget: 1 }))
test('stuck', { meta: { runBudget: false } }, () => compile('stuck', hang))`,
  }
  const options = { runBudget: 10, budgetScale: 2, compileTimeout: 50 }

  test('runBudget, budgetScale and compileTimeout', async () => {
    const run = await makeProject({ files, options }).run()
    expect(run.test('slow').errors[0].message).toMatch('over the budget of 20ms (10ms × budgetScale 2)')
    expect(run.test('stuck').errors[0].message).toMatch('compileTimeout of 50ms')
  })

  test('the scale in the environment', async () => {
    const project = makeProject({ files, options })
    expect((await project.run([], { COMPILE_CLOCK_BUDGET_SCALE: '1000' })).test('slow')).toMatchObject({
      state: 'passed',
      meta: { compileClock: { budget: { limit: 10_000 } } },
    })
    expect(await project.run([], { COMPILE_CLOCK_BUDGET_SCALE: 'x' })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('COMPILE_CLOCK_BUDGET_SCALE must be'),
    })
  })

  test('under the debugger a budget is shown and not enforced', async () => {
    const run = await makeProject({ files, options }).run([
      '--inspect=127.0.0.1:0',
      '--no-file-parallelism',
      '-t',
      'slow',
    ])
    expect([run.test('slow').state, run.test('slow compile').state]).toEqual(['passed', 'passed'])
    expect(run.stdout).toMatch(/budget \d+\/20ms/)
  })
})

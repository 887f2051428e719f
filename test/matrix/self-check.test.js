// A loader rewrites the real Vitest as it loads, as a later release might.
import { expect, test } from 'vitest'
import { hasGpu, makeProject } from '../support/cases.js'
import { LINE } from '../support/project.js'

const A_TEST = "import { test } from 'vitest'\ntest('a', () => {})"

function runRewritten(from, to, options) {
  const files = {
    'a.test.js': A_TEST,
    'register.js': "import { register } from 'node:module'\nregister('./rewrite.js', import.meta.url)",
    'rewrite.js': `export async function load(url, context, next) {
  const loaded = await next(url, context)
  const isVitest = /node_modules\\/@?vitest\\//.test(url) && loaded.format === 'module'
  return isVitest ? { ...loaded, source: String(loaded.source).replace(${from}, ${JSON.stringify(to)}) } : loaded
}`,
  }
  const project = makeProject({ files, options })
  return project.run([], { NODE_OPTIONS: `--import ${project.path('register.js')}` })
}

test.for([
  ['its table of safe timers', /vitest:SAFE_TIMERS/g, 'vitest:MOVED'],
  ['its runner', /\b_(currentTask\w+|deadline)\b/g, '_moved$1'],
  [
    'the clock that checks tests and hooks',
    ...(LINE === 4 ? [/now\S*\(\) - startTime >= timeout/g, 'false'] : [/\bexceeded\(/g, 'moved(']),
  ],
  ['the timeout of aroundEach', /VITEST_AROUND_TIMEOUT/g, 'MOVED'],
  ['the timer of vi.waitFor', /\bhandleTimeout\b/g, 'moved'],
  ['the timer of vi.waitUntil', /\bonReject\b/g, 'moved'],
  ['the timer of expect.poll', /\b(hasTimedOut|timeoutController)\b/g, 'moved'],
])('if %s has moved, no test runs and the error says so', async ([what, from, to]) => {
  const run = await runRewritten(from, to)
  expect(
    run.files[0]?.errors.map(({ message }) => message),
    run.output,
  ).toEqual([expect.stringContaining(`Cannot pause this Vitest's timeouts: ${what}`)])
  expect([run.code, run.tests]).toEqual([1, []])
})

test.runIf(hasGpu)('in a page too, a failed set-up gives its own error and no other', async () => {
  const plugins = `{ name: 'moved', transform: (code, id) =>
    id.includes('/dist/page.js') ? code.replaceAll('__vitest_browser_runner__', 'moved') : undefined }`
  const run = await makeProject({ files: { 'a.test.js': A_TEST }, browser: true, plugins }).run()
  expect([run.code, run.errors]).toEqual([1, []])
  expect(run.output).toMatch("the page's session was not found")
})

test('a baseline that cannot be checked is an error', async () => {
  const run = await runRewritten(/\b_testRun\b/g, '_moved', { baseline: true })
  expect(run).toMatchObject({ code: 1, stderr: expect.stringContaining('Cannot check the baseline with this Vitest') })
})

test('an unsupported version is refused at start-up', async () => {
  const run = await runRewritten(/\bversion(\$\d+)? = "[45]\.\d+\.\d+"/g, 'version$1 = "6.0.0"')
  expect(run).toMatchObject({ code: 1, stderr: expect.stringContaining('Vitest 6.0.0 is not supported') })
})

test('without the plugin, the test API says how to add it', async () => {
  const calls = ['expectWithin(1)', 'expectWithin(1, () => {})', 'precompile(() => {})', 'currentTiming()']
  const source = `import { test } from 'vitest'\nimport * as api from 'vitest-compile-clock'\n${calls.map((call) => `test('${call}', () => api.${call})`).join('\n')}`
  const { tests } = await makeProject({ files: { 'a.test.js': source }, stock: true }).run()
  expect(tests.map(({ errors }) => errors[0].message)).toEqual(
    calls.map(() => expect.stringContaining('plugins: [compileClock()]')),
  )
})

// The phases without a timeout, in a page and in a pool of threads, and a run that cannot exit.
import { execFileSync } from 'node:child_process'
import { expect, test } from 'vitest'
import { hasGpu, makeProject } from '../support/cases.js'

const PASSES = "test('passes', () => {})"
const IN_A_PAGE = { browser: true, options: { stallTimeout: 10_000 } }

test.runIf(hasGpu)(
  'in a page, a transform and a top-level await that stall fail their files, and the others go on',
  async () => {
    const plugins =
      "{ name: 'swamped', transform: (_, id) => (id.includes('chart.js') ? new Promise(() => {}) : undefined) }"
    const files = {
      'chart.js': 'export {}',
      'transform.test.js': `import './chart.js'\n${PASSES}`,
      'await.test.js': `${PASSES}\nawait new Promise(() => {})`,
      'a.test.js': "test('other', () => {})",
    }
    const run = await makeProject({ ...IN_A_PAGE, files, plugins, test: { globals: true, maxWorkers: 2 } }).run()
    const errorOf = (file) => run.files.find(({ name }) => name === file).errors[0]?.message
    expect([run.code, run.test('other')?.state, run.errors], run.output).toEqual([1, 'passed', []])
    expect(errorOf('transform.test.js')).toMatch(/stallTimeout[^]*not finished transforming:\n +\S*chart.js/)
    expect(errorOf('await.test.js')).toMatch(/stallTimeout.*\n- It is at:\n +await.test.js:2/)
  },
)

test.runIf(hasGpu)('a page that never loads fails the run, and names what it waits for', async () => {
  const { code, output } = await makeProject({
    ...IN_A_PAGE,
    files: {
      'tester.html': '<!doctype html><html><head></head><body><img src="/slow.png?key=secret"></body></html>',
      'a.test.js': PASSES,
    },
    plugins: "{ name: 'silent', configureServer: (server) => void server.middlewares.use('/slow.png', () => {}) }",
    test: "{ globals: true, browser: { ...(await browserConfig()), testerHtmlPath: 'tester.html' } }",
  }).run()
  expect([code, output]).toEqual([
    1,
    expect.stringMatching(/The load of the page for a.test.js did not finish[^]*\/slow.png\n/),
  ])
})

test('a setup file in a pool of threads, and a global teardown, are ended too', async () => {
  const files = {
    'a.test.js': PASSES,
    'settings.js': 'await new Promise(() => {})',
    'backend.js': 'export async function teardown() {\n  await new Promise(() => setInterval(Date, 1000))\n}',
  }
  const config = {
    globals: true,
    pool: 'threads',
    setupFiles: 'settings.js',
    globalSetup: 'backend.js',
    teardownTimeout: 500,
  }
  const { code, output } = await makeProject({ files, options: { stallTimeout: 4000 }, test: config }).run()
  expect(code).toBe(1)
  expect(output).toMatch(/The setup file settings.js of a.test.js did not finish[^]*It is in:\n +settings.js/)
  expect(output).toMatch(/The global teardown did not finish.*\n- It is at:\n +teardown at backend.js:2/)
})

test.runIf(process.platform === 'linux')('a run whose thread is reading a pipe still exits', async () => {
  const files = {
    'a.test.js': "import { readFile } from 'node:fs/promises'\ntest('follows', () => void readFile('feed'))",
  }
  const project = makeProject({ files, test: { globals: true, pool: 'threads', teardownTimeout: 1000 } })
  execFileSync('mkfifo', [project.path('feed')])
  const { code, output } = await project.run()
  expect([code, output]).toEqual([
    process.execve ? 0 : null,
    expect.stringMatching(/did not exit in 1s[^]*worker thread/),
  ])
})

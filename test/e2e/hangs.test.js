// Every hang ends, inside a test and outside one, and the run goes on.
import { expect, test, vi } from 'vitest'
import { makeProject } from '../support/cases.js'
import { watch } from '../support/watch.js'

// Each loop sleeps, so that many fit on two cores. They give up after two minutes, so a failure leaves nothing running.
const ROWS = `const [end, cell] = [Date.now() + 120_000, new Int32Array(new SharedArrayBuffer(4))]
export function parseRows() { while (Date.now() < end) Atomics.wait(cell, 0, 0, 20) }
export const held = new Promise(() => {})`
const HEAD = "import { held, parseRows } from './rows.js'\n"
const LOOP = "test('loops', () => parseRows(), 200)"
const ENDED = /^Test timed out in 200ms, and never gave its thread back/

/** The source of each file, and the error of the test or file that must fail. */
const HANGS = {
  loop: [
    `test('passes', () => {})\ntest('loops', () => (console.log('CL' + 'UE'), parseRows()), 200)\ntest('later', () => {})`,
    /never gave its thread back.*\n- It was running parseRows at rows.js:2, called from loop.test.js:3\n- 1 later test/,
  ],
  child: [
    "test('blocks', () => void process.getBuiltinModule('child_process').execSync('token=secret exec sleep 100'), 200)",
    /never gave its thread back.*\n- It was blocked on a child process: sh at child.test.js:2$/,
  ],
  afterLongError: [`test('fails', () => { throw new Error('x'.repeat(600_000)) })\n${LOOP}`, ENDED],
  afterSignal: [`test('listens', () => void process.on('SIGUSR1', Date).off('SIGUSR1', Date))\n${LOOP}`, ENDED],
  import: [
    'await held',
    /^The import of import.test.js did not finish in 8s \(stallTimeout\).*\n- It is at:\n +import.test.js:2/,
  ],
  importLoop: [
    'parseRows()',
    /^The import of importLoop.test.js did not finish.*\n- It was running parseRows at rows.js:2/,
  ],
  fixture: [
    "test.extend({ rows: async ({}, use) => {\nawait use(1)\nawait held } })('uses', ({ rows }) => void rows)",
    /^A fixture's teardown.* fixture.test.js > uses did not finish.*\n- It is at:\n +rows at fixture.test.js:4/,
  ],
}
const UNTIMED = `const sleep = () => new Promise((resolve) => setTimeout(resolve, 9500))
describe.concurrent('one', () => test('has no timeout', sleep, 0))`
const BACKEND = `import { createServer } from 'node:net'
import { held } from './rows.js'
createServer().listen(0, '127.0.0.1')
export async function teardown() { if (process.env.STUCK) await held }`

test('loops, children, imports and fixtures are ended with their lines, and a finished run says what holds it', async () => {
  const files = Object.fromEntries(Object.entries(HANGS).map(([name, [source]]) => [`${name}.test.js`, HEAD + source]))
  const untimedHook =
    "beforeAll(() => new Promise((resolve) => setTimeout(resolve, 9500)), 0)\ntest('has an untimed hook', () => {})"
  const run = await makeProject({
    files: {
      ...files,
      'rows.js': ROWS,
      'backend.js': BACKEND,
      'untimed.test.js': UNTIMED,
      'hook.test.js': untimedHook,
    },
    options: { blockedTimeout: 1000, compileTimeout: 1000, stallTimeout: 8000 },
    test: { globals: true, maxWorkers: 9, globalSetup: './backend.js', teardownTimeout: 2000 },
  }).run()
  expect([run.code, run.errors], run.output.slice(0, 5000)).toEqual([1, []])
  for (const [name, [, pattern]] of Object.entries(HANGS)) {
    const tasks = [...run.files, ...run.tests].filter((task) => (task.file ?? task.name) === `${name}.test.js`)
    expect.soft(tasks.flatMap(({ errors }) => errors).at(-1)?.message, name).toMatch(pattern)
  }
  const states = ['passes', 'later', 'listens', 'has no timeout', 'has an untimed hook'].map(
    (name) => run.test(name).state,
  )
  expect(states).toEqual(['passed', 'skipped', 'passed', 'passed', 'passed'])
  expect(run.output).toMatch(/CLUE[^]*❯ parseRows rows.js:2:\d+\n.*\n +2\| export function parseRows/)
  expect(run.output).toMatch(/did not exit in 2s.*\n- It is held by:\n +a server on 127.0.0.1:\d+/)
  expect(run.output).not.toMatch(/Debugger|token=secret exec sleep 100\n/)
})

test('a global set-up that stalls fails the run with its line, and the report is written', async () => {
  const files = {
    'a.test.js': '',
    'backend.js': 'export async function setup() {\n  await new Promise(() => setInterval(Date, 1000))\n}',
  }
  const options = { stallTimeout: 2000, outputFile: { json: 'report.json' } }
  const project = makeProject({ files, options, test: { globalSetup: './backend.js', teardownTimeout: 200 } })
  const { code, stderr } = await project.run()
  expect([code, stderr]).toEqual([
    1,
    expect.stringMatching(/The global set-up did not finish in 2s.*\n- It is at:\n +setup at backend.js:2/),
  ])
  expect(project.json('report.json').unhandledErrors).toEqual([expect.stringMatching('The global set-up')])
})

test('watch mode goes on after an ended test and after two changes of config, and each run has its own summary', async () => {
  const compiles = `import { blockingCompile, LONG, TIGHT } from './support/cases.js'
test('compiles', TIGHT, () => blockingCompile(LONG, 'mended'))`
  const files = { 'rows.js': ROWS, 'a.test.js': HEAD + LOOP }
  const project = makeProject({ files, options: { blockedTimeout: 500 }, test: { globals: true } })
  const runs = watch(project)
  await runs(1)
  project.write({ 'a.test.js': compiles })
  for (const count of [2, 3]) {
    await runs(count)
    // A watcher that has only just started may miss a change.
    await vi.waitFor(
      () => {
        if (runs.result.output.match(/Restarting due to config/g)?.length === count - 1) return
        project.write({ 'vitest.config.js': `${project.read('vitest.config.js')}\n` })
        throw new Error('Vitest has not restarted.')
      },
      { interval: 1500, timeout: 60_000 },
    )
  }
  for (const output of (await runs(4)).slice(1)) {
    expect(output).toMatch(/✓ a.test.js > compiles[^]*mended +1×[^]*in 1 compile,/)
  }
})

// A test that never gives its thread back is named and ended, and nothing else is.
import { existsSync, readFileSync } from 'node:fs'
import { describe, expect, test, vi } from 'vitest'
import { expectVerdicts, hasGpu, makeProject } from '../support/cases.js'
import { start } from '../support/project.js'

const HEAD = `import { beforeAll, describe, expect, test } from 'vitest'
import { blockingCompile } from './support/cases.js'
import { spin } from './support/time.js'
import { drain, parseRows } from './rows.js'
`
// They give up after two minutes, so that a failure leaves nothing running.
const ROWS = `const end = Date.now() + 120_000
export function parseRows() { for (let i = 0; i % 1e8 || Date.now() < end; i++); }
export async function drain() { for (let i = 0; i % 1e6 || Date.now() < end; i++) await 0 }`
const SOON = { blockedTimeout: 1000, compileTimeout: 1000 }

function projectWith(source, { test: config, options, ...settings } = {}) {
  // Vitest runs the larger file first.
  const files = {
    'rows.js': ROWS,
    'a.test.js': HEAD + source,
    'b.test.js': "import { test } from 'vitest'\ntest('other', () => {})",
  }
  return makeProject({
    files,
    options: { ...SOON, ...options },
    test: { testTimeout: 500, hookTimeout: 500, maxWorkers: 1, ...config },
    ...settings,
  })
}

const around = (culprit) => `test('passes', () => {})
test('fails', () => expect(1).toBe(2))
describe('rows', () => { ${culprit}; test('later', () => {}) })`
const statesOf = ({ tests }) => Object.fromEntries(tests.map(({ name, state }) => [name, state]))
const STATES = { passes: 'passed', fails: 'failed', loads: 'failed', later: 'skipped', other: 'passed' }
const isRunning = (pid) => existsSync(`/proc/${pid}`) && !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'))

describe.for([{ pool: 'threads', isolate: false }, { pool: 'vmForks' }, { pool: 'vmThreads' }])('with %j', (config) => {
  test('an endless loop fails with its line, and the run goes on', async () => {
    const run = await projectWith(around("test('loads', () => parseRows())"), { test: config }).run()
    expect([run.code, statesOf(run), run.errors], run.output).toEqual([1, STATES, []])
    expect(run.test('loads').errors[0].message).toMatch(
      /^Test timed out in 500ms, and never gave its thread back.*\n- It was running parseRows at rows.js:2, called from a.test.js:7\n- 1 later test/,
    )
    expect(run.test('fails').errors[0].message).toMatch('expected 1 to be 2')
    expect(run.stderr).not.toMatch('Debugger')
  })
})

test.runIf(process.platform === 'linux').for([{ pool: 'forks', isolate: false }, { pool: 'threads' }])(
  'with %j, a child that blocks the test is named early, and ended',
  async (config) => {
    const call = "process.getBuiltinModule('child_process').execSync('echo $$ > pid; token=secret exec sleep 100')"
    const project = projectWith(around(`test('loads', () => ${call})`), {
      test: config,
      options: { blockedTimeout: 2000 },
    })
    const run = await project.run()
    expect([run.code, statesOf(run), run.errors], run.output).toEqual([1, STATES, []])
    expect(run.stderr).toMatch(
      /a.test.js > rows > loads has not answered for 3s, and will be ended after \ds[^]*blocked on a child process: sh at a.test.js:7\n/,
    )
    expect([run.output.includes('secret'), isRunning(project.read('pid').trim())]).toEqual([false, false])
  },
)

test("a hook's chain of microtasks is ended, and reports, blobs and coverage are written", async () => {
  const coverage = { enabled: true, reportOnFailure: true, reporter: ['json'] }
  const project = projectWith(around('beforeAll(drain)'), {
    test: { coverage },
    options: { outputFile: { json: 'report.json' } },
  })
  const { code, output } = await project.run(['--reporter=default', '--reporter=blob', '--outputFile.blob=blob.json'])
  expect([code, output]).toEqual([
    1,
    expect.stringMatching(/FAIL .*a.test.js > rows\nError: Hook timed out in 500ms, and never/),
  ])
  for (const file of ['report.json', 'blob.json']) expect(project.read(file)).toMatch('never gave its thread back')
  expect(existsSync(project.path('coverage/coverage-final.json'))).toBe(true)
})

test.for([
  [
    'in a listener of the abort signal',
    "test('loads', ({ signal }) => new Promise(() => signal.addEventListener('abort', parseRows)))",
  ],
  [
    'beside a test that has a longer timeout',
    `test.concurrent('waits', { timeout: 1500 }, () => new Promise(() => {}))
test.concurrent('loads', () => new Promise((resolve) => setTimeout(resolve, 50)).then(parseRows))`,
  ],
])('a loop %s fails its own test, with its own timeout', async ([, source]) => {
  const run = await projectWith(source).run()
  expect(run.test('loads').errors[0].message).toMatch(/^Test timed out in 500ms, and never .*\n.* running parseRows/)
})

test('a real crash beside an ended test is still reported, and --bail stops after one', async () => {
  const project = projectWith("test('loads', () => parseRows())")
  expect((await project.run(['--bail=1'])).test('other')?.state).not.toBe('passed')
  project.write({
    'b.test.js': "import { test } from 'vitest'\ntest('dies', () => void process.kill(process.pid, 'SIGKILL'))",
  })
  expect((await project.run()).errors).toHaveLength(1)
})

test('a loop is ended that starts just after its timeout, or after a child with --inspect', async () => {
  const source = `test('spawns', { timeout: 60_000 }, () => void process.getBuiltinModule('child_process').spawnSync(process.execPath, ['--inspect=127.0.0.1:0', '-e', '0'], { stdio: 'inherit' }))
test('loads', async () => {
  for (const end = Date.now() + 550; Date.now() < end; ) await new Promise(setImmediate)
  parseRows()
})
test('rests', () => new Promise((resolve) => setTimeout(resolve, 300)))`
  expect((await projectWith(source).run()).output).toMatch('never gave its thread back')
})

describe.runIf(hasGpu)('in Chromium', () => {
  test.for([
    ['an endless loop', 'parseRows()', true],
    ['one in an interval', 'new Promise(() => setInterval(parseRows, 5))', false],
  ])('%s is ended, and the run goes on', async ([, code, isolate]) => {
    const run = await projectWith(around(`test('loads', () => ${code})`), { browser: true, test: { isolate } }).run()
    expect([run.code, statesOf(run), run.errors], run.output).toEqual([1, STATES, []])
    expect(run.test('loads').errors[0].message).toMatch('never gave its thread back, so its page was ended')
  })

  test('a page at a breakpoint is not', async () => {
    const plugins = `{ name: 'debugger', config: () => ({ test: { browser: { commands: { async pauseAtBreakpoint({ page }) {
  const session = await page.context().newCDPSession(page)
  await session.send('Debugger.enable')
  session.on('Debugger.paused', () => setTimeout(() => session.send('Debugger.resume'), 6000))
} } } } }) }`
    const source = `import { commands } from 'vitest/browser'
beforeAll(() => commands.pauseAtBreakpoint(), 60_000)
test('paused', () => { debugger })
test('later', () => {})`
    const run = await projectWith(source, { browser: true, plugins }).run()
    expect([run.test('later')?.state, run.output]).toEqual([
      'passed',
      expect.stringMatching(/^(?!.*never gave).*paused has not answered/s),
    ])
  })
})

describe('nothing is ended', () => {
  test('that has time left, or no timeout', async () => {
    const source = `spin(2500)
test('long', { timeout: 9000 }, () => spin(3000))
test('compiles', { meta: { compileTimeout: 60_000 } }, () => blockingCompile(4000))
test('has no timeout', { timeout: 0 }, () => spin(3000))`
    expectVerdicts(await projectWith(source).run())
  })

  test.for([
    ['with blockedTimeout off in meta', '{ meta: { blockedTimeout: 0 } }', ''],
    ['while a debugger may be attached', '{}', "process.getBuiltinModule('inspector').open(0, '127.0.0.1')"],
  ])('%s', async ([, options, before]) => {
    const run = await projectWith(
      `${before}\ntest('late', ${options}, () => spin(3500))\ntest('later', () => {})`,
    ).run()
    expect([statesOf(run).later, run.test('late').errors[0].message]).toEqual([
      'passed',
      expect.stringMatching(/^Test timed out in 500ms\./),
    ])
  })

  test('or named, under mock-fs', async () => {
    const source = `import mock from 'mock-fs'
import { mustFail } from './support/cases.js'
import { sleep } from './support/time.js'
beforeAll(() => (mock({}), mock.restore))
test('long', { timeout: 9000 }, () => sleep(3500))
test('stuck', mustFail(/waiting at:\\n +a.test.js/), async () => { await sleep(2000) })`
    expect(expectVerdicts(await projectWith(source).run()).output).not.toMatch('has not answered')
  })

  test.runIf(process.platform === 'linux')('in a run that was suspended and resumed', async () => {
    const source = `import { existsSync, writeFileSync } from 'node:fs'
test('suspended', { timeout: 1500 }, () => { for (writeFileSync('ready', ''); !existsSync('resumed'); ); })
test('later', () => {})`
    const project = projectWith(source, { test: { pool: 'threads' } })
    const { child, done } = start(process.execPath, [project.bin, 'run', '--reporter=verbose'], { cwd: project.root })
    await vi.waitUntil(() => existsSync(project.path('ready')), 60_000)
    child.kill('SIGSTOP')
    await new Promise((resolve) => setTimeout(resolve, 4000))
    child.kill('SIGCONT')
    await new Promise((resolve) => setTimeout(resolve, 600))
    project.write({ resumed: '' })
    expect((await done).output).toMatch(/✓.*later/)
  })
})

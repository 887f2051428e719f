// A failure says where the time went.
import { expect, test } from 'vitest'
import { hasGpu, makeProject, NEVER_ANSWERS, runCases } from '../support/cases.js'

const onGpu = hasGpu ? ['gpu-wait'] : []

test.runIf(hasGpu)('a wait for Dawn is named', () => runCases(onGpu))

// A page's snapshot takes a second, and a run has time for about ten.
test.runIf(hasGpu).for([['why'], ['why-page', ...onGpu]])('in a page: %s', (names) =>
  runCases(names, { browser: true, plugins: NEVER_ANSWERS }),
)

test('a timeout names its awaits in Node', () => runCases(['where']))

test.runIf(hasGpu).for(['^a (deadlock|generator|long|promise|hook|test)|^side by side', '^after '])(
  'and in a page: %s',
  (pattern) => runCases(['where'], { browser: true, args: ['-t', pattern], filtered: true }),
)

test('a run spends a bounded time on snapshots, and takes none of a large heap', async () => {
  const header = "import { test } from 'vitest'\nconst held = new Promise(() => {})\n"
  const files = {
    'a.test.js': `${header}test('large', { timeout: 500 }, async () => { await held })
globalThis.ballast = Array.from({ length: 4e6 }, (_, id) => ({ id, name: 'row' + id }))`,
    'b.test.js': `${header}for (let i = 0; i < 150; i++) test('many ' + i, { timeout: i % 149 ? 20 : 500 }, async () => { await held })`,
  }
  const run = await makeProject({ files }).run()
  const messageOf = (name) => run.test(name).errors[0].message
  expect(messageOf('large')).toMatch('is not shown, as the heap is too large')
  expect(messageOf('many 0')).toMatch(/waiting at:\n +b.test.js:3/)
  expect(messageOf('many 149')).toMatch('is not shown, as this run has spent')
})

test('and the profiler takes nothing from coverage or a debugger', async () => {
  const config = {
    execArgv: ['--inspect=127.0.0.1:0'],
    coverage: { enabled: true, reportOnFailure: true, reporter: ['text'] },
  }
  const { stdout } = await runCases(['why'], { test: config, args: ['-t', 'a loop|quick'], filtered: true })
  expect(stdout).toMatch(/work\.js +\| +[1-9]/)
})

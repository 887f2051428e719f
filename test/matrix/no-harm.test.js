// What passes on stock Vitest passes with the plugin, and its output is whole.
import { readdirSync } from 'node:fs'
import { expect, test } from 'vitest'
import { expectVerdicts, hasGpu, makeProject, NODE_AND_CHROMIUM, runCases } from '../support/cases.js'
import { LINE, ROOT } from '../support/project.js'

const HEAD = `import { expect, test, vi } from 'vitest'
import { blockingCompile } from './support/cases.js'
import { hang, sleep } from './support/time.js'
`
const projectWith = (source, settings) => makeProject({ files: { 'a.test.js': HEAD + source }, ...settings })

test.for(NODE_AND_CHROMIUM)(
  'in $where, mocks of built-ins neither hear the plugin nor mislead it',
  async ({ browser }) => {
    const source = `test('mocked', async () => {
  const spies = ['min', 'max', 'round', 'ceil'].map((name) => vi.spyOn(Math, name).mockReturnValue(0))
  const { Error: Real } = globalThis
  let errors = 0
  globalThis.Error = new Proxy(Real, { construct: (...args) => (errors++, Reflect.construct(...args)) })
  blockingCompile(5)
  globalThis.Error = Real
  const heard = errors + spies.flatMap(({ mock }) => mock.calls).length
  await vi.waitFor(() => sleep(100), 5000)
  vi.restoreAllMocks()
  expect(heard).toBe(0)
})`
    expectVerdicts(await projectWith(source, { browser }).run())
  },
)

test('the clocks are watched only in a file that has a budget', async () => {
  const reads = (isNative) =>
    `test('reads', () => expect(String(Date.now).includes('[native code]')).toBe(${isNative}))`
  const files = {
    'a.test.js': HEAD + reads(true),
    'b.test.js': `${HEAD}// expectWithin\n${reads(false)}`,
    'c.test.js': HEAD + reads(true),
  }
  expectVerdicts(await makeProject({ files, test: { isolate: false, maxWorkers: 1 } }).run())
})

test.for([true, false])('the footprint cases pass, on stock Vitest too: %s', (stock) =>
  runCases(['footprint'], { stock, copy: ['cases/modules'], test: { execArgv: ['--expose-gc'] } }),
)

test.runIf(process.allowedNodeEnvironmentFlags.has('--permission'))(
  "tests run under Node's permission model",
  async () => {
    const source =
      "test('compiles', () => (blockingCompile(), WebAssembly.compile(new Uint8Array([0, 97, 115, 109, 1, 0, 0, 0]))), 300)"
    const execArgv = ['--permission', `--allow-fs-read=${ROOT}`, '--allow-addons', '--no-warnings']
    const project = projectWith(source, { test: { execArgv } })
    expectVerdicts(await project.run())
  },
)

test.runIf(hasGpu && process.platform === 'linux')('a device for each test leaves no file open', async () => {
  const source = `import { readdirSync } from 'node:fs'
import { getDevice } from './support/webgpu.js'
test('devices', { timeout: 120_000 }, async () => {
  const before = readdirSync('/proc/self/fd').length
  for (let i = 0; i < 60; i++) {
    const device = await getDevice()
    device.queue.submit([])
    await device.queue.onSubmittedWorkDone()
    device.destroy()
  }
  expect(readdirSync('/proc/self/fd').length - before).toBeLessThan(40)
})`
  expectVerdicts(await projectWith(source).run())
})

test('timeouts from one test.each line are each printed with their own figures', async () => {
  const source = "test.each(['one', 'two'])('%s', (name) => (blockingCompile(20, `label ${name}`), hang()), 100)"
  const { output } = await projectWith(source).run()
  expect(output.slice(output.indexOf('Failed Tests'))).toMatch(/label one[^]*label two/)
})

test('no two tests share an id', async () => {
  const options = { outputFile: { json: 'report.json' } }
  const project = projectWith("for (const name of ['a', 'a', 'a #2']) test(name, () => {})", { options })
  const ids = () => project.json('report.json').files.flatMap(({ tests }) => tests.map(({ id }) => id))
  await project.run()
  expect(ids()).toEqual(['a.test.js > a', 'a.test.js > a #3', 'a.test.js > a #2'])
  if (LINE < 5) return

  for (const label of ['linux', 'mac']) {
    await project.vitest(['run', '--reporter=blob', `--outputFile=blobs/${label}.json`], { VITEST_BLOB_LABEL: label })
  }
  await project.vitest(['run', '--merge-reports=blobs'])
  expect(ids().filter((id) => id.endsWith('> a'))).toEqual(['a.test.js [linux] > a', 'a.test.js [mac] > a'])
})

test("the baseline's second run leaves the attachments alone", async () => {
  const source = `import { appendFileSync } from 'node:fs'
test('attaches', async ({ annotate }) => {
  if (!process.env.SLOW) return
  appendFileSync('runs.txt', 'x')
  await annotate('runs', { path: 'runs.txt' })
  await sleep(500)
})`
  const project = projectWith(source, { options: { baseline: true }, test: { attachmentsDir: 'attached' } })
  await project.run(['--update'])
  await project.run([], { SLOW: '1' })
  expect(project.read('runs.txt')).toMatch('xx')
  expect(readdirSync(project.path('attached')).map((name) => project.read(`attached/${name}`))).toEqual(['x'])
})

test('the times in a failed toCompile add up to its headline', async () => {
  const source = `import { compile } from 'vitest-compile-clock/core'
const both = () => Promise.all(['a', 'b'].map((label) => compile(label, () => sleep(300))))
test('overlapping', () => expect(both).not.toCompile())`
  const { message } = (await projectWith(source).run()).tests[0].errors[0]
  const [total, ...parts] = message.match(/\d+(?=ms)/g).map(Number)
  expect(Math.abs(parts.reduce((sum, ms) => sum + ms) - total)).toBeLessThan(3)
})

test.for([
  ['stdout', ['default']],
  ['stderr', ['default', 'tap']],
])('the summary goes to %s with the reporters %s', async ([stream, reporters]) => {
  const args = reporters.map((name) => `--reporter=${name}`)
  const run = await projectWith("test('a', () => blockingCompile(5))").vitest(['run', ...args])
  expect(['stdout', 'stderr'].filter((name) => run[name].includes('Costliest compiles'))).toEqual([stream])
})

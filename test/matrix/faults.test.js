// Lost devices and contexts, rejected compiles and spans ended twice are among the cases of each source.
import { expect, test } from 'vitest'
import { expectVerdicts, hasGpu, makeProject, runCases } from '../support/cases.js'
import { installPackage } from '../support/project.js'

const HEAD = `import { afterAll, expect, test, vi } from 'vitest'
import { currentTiming, expectWithin } from 'vitest-compile-clock'
import { compile } from 'vitest-compile-clock/core'
import { asyncCompile, blockingCompile, LIMIT, LONG, mustFail, TIGHT, TIMEOUT } from './support/cases.js'
import { hang, spin } from './support/time.js'
`

test("a worker that dies mid-compile fails the run, and the other files' results are kept", async () => {
  const files = {
    'dies.test.js': `${HEAD}test('dies', () => compile('fatal', () => process.kill(process.pid, 'SIGKILL')))`,
    'lives.test.js': `${HEAD}test('lives', () => blockingCompile(5))`,
  }
  const project = makeProject({ files, options: { outputFile: { json: 'report.json', trace: 'trace.json' } } })
  const run = await project.run()
  expect(run).toMatchObject({ code: 1, output: expect.stringMatching(/Worker exited unexpectedly[^]*in 1 compile/) })
  expect(project.json('report.json').files.find(({ file }) => file === 'lives.test.js').timing.count).toBe(1)
})

test('stubbed globals do not move the clock', async () => {
  const source = `${HEAD}
for (const name of ['setTimeout', 'clearTimeout', 'setImmediate', 'queueMicrotask', 'WebAssembly']) vi.stubGlobal(name, undefined)
vi.spyOn(performance, 'now').mockReturnValue(0)
test('pauses', TIGHT, async () => {
  await asyncCompile()
  expect(currentTiming().compile).toBeGreaterThan(LIMIT)
})
test('expires', mustFail(TIMEOUT, { timeout: 20 }), hang)
afterAll(() => void vi.unstubAllGlobals())`
  expectVerdicts(await makeProject({ files: { 'a.test.js': source } }).run())
})

test('a global that is frozen beforehand gives a warning, and the rest works', async () => {
  const files = {
    'freeze.cjs': 'Object.freeze(WebAssembly)',
    'a.test.js': `${HEAD}test('pauses', TIGHT, () => blockingCompile())`,
  }
  const { stderr } = expectVerdicts(
    await makeProject({ files, test: { execArgv: ['--require', './freeze.cjs'] } }).run(),
  )
  expect(stderr).toMatch(/frozen.*wasm compiles count as run time. Set sources: { wasm: false }/)
})

test('two copies of the package share one clock', async () => {
  const source = `${HEAD}import * as other from 'other-copy/core'
import { expectWithin as otherWithin } from 'other-copy'
test('pauses', TIGHT, () => {
  otherWithin(LIMIT)
  other.installSources()
  other.compile('other', () => spin(LONG))
  new WebAssembly.Module(new Uint8Array([0, 97, 115, 109, 1, 0, 0, 0]))
  expect([other.compile === compile, currentTiming().count]).toEqual([false, 2])
})`
  const project = makeProject({
    files: { 'a.test.js': source },
    head: "import * as other from 'other-copy/plugin'",
    plugins: 'other.compileClock()',
  })
  installPackage(project.root, 'other-copy')
  expect(expectVerdicts(await project.run()).stdout.match(/in 2 compiles/g)).toHaveLength(1)
})

test('the plugin listed twice works as once', async () => {
  const { stdout } = await runCases(['basics'], { plugins: 'compileClock()' })
  expect(stdout.match(/Compile time by kind/g)).toHaveLength(1)
  expect(stdout).not.toMatch(/run \d\S+ +compile/)
})

test('a later listing of the plugin decides whether transforms are watched', async () => {
  const source = `${HEAD}test('seen', () => expect(() => import('./support/shaders.js')).toCompile({ kind: 'transform' }))`
  const settings = {
    options: { sources: { transform: true } },
    plugins: 'compileClock({ sources: { transform: false } })',
  }
  const run = await makeProject({ files: { 'a.test.js': source }, browser: hasGpu, ...settings }).run()
  expect(run.test('seen').errors[0].message).toMatch('that source is off. Set sources: { transform: true }')
})

test('an argument that compile() ignores gets one warning for the run', async () => {
  const source = `${HEAD}test('a', () => [1, 2].map(() => compile('a', () => {}, { background: true })))`
  const { output } = expectVerdicts(await makeProject({ files: { 'a.test.js': source, 'b.test.js': source } }).run())
  expect(output.match(/compile\(\) ignores its third argument/g)).toHaveLength(1)
})

test('the text of a source is let go', async () => {
  const source = `${HEAD}import { recordCompiles } from 'vitest-compile-clock/core'
const heap = () => (gc(), process.memoryUsage().heapUsed / 2 ** 20)
test('50 MB of text', { timeout: 60_000 }, async () => {
  const before = heap()
  const build = (_, index) => compile({ source: JSON.parse(JSON.stringify(index + 'x'.repeat(2 ** 20))) }, () => {})
  const { spans } = await recordCompiles(() => Array.from({ length: 50 }, build))
  expect(heap() - before).toBeLessThan(10)
  expect(spans).toHaveLength(50)
})`
  expectVerdicts(await makeProject({ files: { 'a.test.js': source }, test: { execArgv: ['--expose-gc'] } }).run())
})

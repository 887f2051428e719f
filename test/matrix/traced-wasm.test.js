import { expect, test } from 'vitest'
import { expectVerdicts, hasGpu, makeProject, runCases } from '../support/cases.js'

const SLOW_DOWNLOAD = `{ name: 'slow-download', configureServer: (server) => void server.middlewares.use('/slow-download.js', (_, response) =>
  setTimeout(() => response.setHeader('content-type', 'text/javascript').end(''), 800)) }`
const HEAD = `import { expect, test } from 'vitest'
import { recordCompiles } from 'vitest-compile-clock/core'
import { sleep } from './support/time.js'
import { wasmWorker } from './support/wasm-worker.js'
import { wasmModule } from './support/wasm.js'
`

test.runIf(Number.parseInt(process.versions.node) >= 22)("in Node, a Worker's Wasm is credited", () =>
  runCases(['traced']),
)

test.runIf(hasGpu)("in Chromium, so is a page's own, and its dynamic imports", () =>
  runCases(['traced'], { browser: true, plugins: SLOW_DOWNLOAD, copy: ['cases/modules'] }),
)

test.runIf(hasGpu)("one page's compiles are not credited to another", async () => {
  const files = {
    'compiles.test.js': `${HEAD}test('compiles', async () => { for (let i = 0; i < 8; i++) await wasmWorker()(wasmModule(6000)) })`,
    'sleeps.test.js': `${HEAD}test('sleeps', async () => {
  await wasmWorker()(wasmModule(1, 1))
  await recordCompiles(() => {})
  expect((await recordCompiles(() => sleep(3000))).compile).toBe(0)
})`,
  }
  const run = await makeProject({ files, browser: true, test: { maxWorkers: 2, testTimeout: 60_000 } }).run()
  expect(expectVerdicts(run).test('compiles').meta.compileClock.compile).toBeGreaterThan(500)
})

test('a matcher that cannot see inside a Worker or a child says so', async () => {
  const source = `${HEAD}test('worker', () => expect(() => wasmWorker()(wasmModule(1))).not.toCompile())
test('child', () => expect(() => process.getBuiltinModule('child_process').execSync('exit 0')).not.toCompile())
test('neither', () => expect(() => {}).not.toCompile())`
  const { stdout } = expectVerdicts(
    await makeProject({ files: { 'a.test.js': source }, test: { pool: 'threads' } }).run(),
  )
  expect(stdout.match(/(?<=cannot see what ).*(?= compiles)/g)).toEqual(['a Worker', 'a child process'])
})

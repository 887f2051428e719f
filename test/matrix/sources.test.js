import { expect, test } from 'vitest'
import { dawnEnv, lavapipe } from '../../fixtures/support/machine.js'
import { wasmModule } from '../../fixtures/support/wasm.js'
import { expectVerdicts, hasGpu, makeProject, NODE_AND_CHROMIUM, runCases, SLOW_TRANSFORM } from '../support/cases.js'

test.runIf(hasGpu).for(NODE_AND_CHROMIUM)(
  'in $where, WebGPU compiles are credited, and kernels are not',
  async ({ browser }) => {
    const { output } = await runCases(browser ? ['webgpu', 'kernels'] : ['kernels'], {
      browser,
      options: { reporter: { top: 5 } },
    })
    expect(output).toMatch(/GPU: .*swiftshader/i)
  },
)

test.runIf(hasGpu && lavapipe).for([false, 'auto'])(
  'on lavapipe, a compile that waits for a kernel is not credited (eager: %s)',
  async (eager) => {
    const { output } = await runCases(['kernels'], { options: { eager }, env: dawnEnv(lavapipe) })
    expect(output).toMatch(/On lavapipe a compile waits for running kernels/)
  },
)

test.runIf(hasGpu)("WebGL's draws are not credited", () =>
  runCases(['draws'], { browser: ['--enable-angle-features=enableParallelCompileAndLink'] }),
)

test.runIf(hasGpu)("a page gains nothing from another page's transform of a module that both load", async () => {
  const head = `import { test } from 'vitest'
const wait = (name) => fetch('/gate/' + name)
`
  // The server holds the transform until the second page has had a stretch of its own beside it.
  const gates = `(() => {
    const gates = {}
    const gate = (name) => (gates[name] ??= (({ promise, open } = {}) => ((promise = new Promise((done) => (open = done))), { promise, open }))())
    return {
      name: 'gates',
      configureServer: (server) => void server.middlewares.use('/gate', async ({ url }, response) => {
        if (url === '/done') gate('/done').open()
        await gate(url).promise
        response.end()
      }),
      transform: (_, id) => (id.includes('?held') ? (gate('/transforming').open(), gate('/done').promise) : undefined),
    }
  })()`
  const files = {
    'first.test.js': `${head}test('importer', () => import('./support/shaders.js?held'), 60_000)`,
    'second.test.js': `${head}import './support/shaders.js'
test('bystander', async () => {
  await wait('transforming')
  await new Promise((done) => setTimeout(done, 500))
  await wait('done')
  await import('./support/shaders.js?held')
}, 60_000)`,
  }
  const run = await makeProject({ browser: true, files, plugins: gates, test: { maxWorkers: 2 } }).run()
  expect(run.code, run.output).toBe(0)
  expect(run.test('importer').meta.compileClock.compile).toBeGreaterThan(100)
  expect(run.test('bystander').meta.compileClock.run).toBeGreaterThan(490)
})

test.runIf(hasGpu)(
  "where pages cannot be told apart, one warning says so, and a transform is an import's wait",
  async () => {
    const dropCookies = `{
    name: 'drop-cookies',
    configureServer: ({ httpServer }) => void httpServer?.prependListener('request', ({ headers }) => delete headers.cookie),
  }`
    const source = "import { test } from 'vitest'\ntest('imports', () => import('./support/shaders.js?slow'), 60_000)"
    const files = { 'a.test.js': source, 'b.test.js': source }
    const run = await makeProject({ browser: true, files, plugins: `${dropCookies}, ${SLOW_TRANSFORM}` }).run()
    expect(run.output.match(/Cannot tell which page.*sources: { transform: false }/g), run.output).toHaveLength(1)
    expect(run.tests.map(({ state, meta }) => [state, meta.compileClock.byKind.transform])).toEqual([
      ['passed', undefined],
      ['passed', undefined],
    ])
    expect(Math.max(...run.tests.map(({ meta }) => meta.compileClock.byKind.import?.ms ?? 0))).toBeGreaterThan(750)
  },
)

test("a dependency's import of a Wasm module counts", async () => {
  const files = {
    'node_modules/with-wasm/package.json': '{ "type": "module", "exports": "./index.js" }',
    'node_modules/with-wasm/index.js': "export * from './a.wasm'",
    'node_modules/with-wasm/a.wasm': wasmModule(1),
    'a.test.js':
      "import { expect, test } from 'vitest'\ntest('a', () => expect(() => import('with-wasm')).toCompile({ times: 1 }))",
  }
  expectVerdicts(await makeProject({ files, test: { execArgv: ['--experimental-wasm-modules'] } }).run())
})

test('a source can be switched off', async () => {
  const files = {
    'off.test.js': `import { expect, test } from 'vitest'
import { compile } from 'vitest-compile-clock/core'
test('blind', () => expect(() => {}).not.toCompile({ kind: 'wasm' }))
test('declared', () => expect(() => compile({ kind: 'wasm' }, () => {})).toCompile({ kind: 'wasm' }))
test('off', async () => WebAssembly.compile((await import('./support/wasm.js')).wasmModule(1)))`,
  }
  const run = await makeProject({ files, options: { sources: { wasm: false, transform: false } } }).run()
  expect(run.test('off')).toMatchObject({ state: 'passed', meta: { compileClock: { compile: 0, count: 0 } } })
  expect(run.test('blind').errors[0].message).toMatch('that source is off. Set sources: { wasm: true }')
  expect(run.test('declared').state).toBe('passed')
})

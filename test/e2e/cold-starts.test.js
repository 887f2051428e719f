// Dependencies, V8's own compiles, and other libraries' waits.
import { symlinkSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { expectVerdicts, hasGpu, makeProject, NODE_AND_CHROMIUM, runCases } from '../support/cases.js'

const inPackage = (name, type, files) =>
  Object.entries({ 'package.json': JSON.stringify({ name, type, main: 'index.js' }), ...files }).map(([file, text]) => [
    `node_modules/${name}/${file}`,
    text,
  ])
const esm = (name, source, files) => inPackage(name, 'module', { 'index.js': source, ...files })
const cjs = (name, source, files) => inPackage(name, 'commonjs', { 'index.js': source, ...files })
const SLOW = 'spin(600)'
const parts = Array.from({ length: 30 }, (_, index) => `part-${index}.js`)

const PACKAGES = Object.fromEntries([
  ...esm(
    '@scope/many-modules',
    parts.map((part) => `import './${part}'`).join('\n'),
    Object.fromEntries(parts.map((part) => [part, 'spin(20)'])),
  ),
  ...cjs('slow-cjs', SLOW, { 'other.js': SLOW }),
  ...cjs(
    'host',
    `module.exports = { requirePlugin: () => require('./a.js'), importPlugin: () => import(require('url').pathToFileURL(require.resolve('plugin')).href), work: () => ${SLOW} }`,
    { 'a.js': SLOW },
  ),
  ...esm('plugin', SLOW),
  ...cjs('loads-own', "require('../../config.cjs')"),
  ...esm('sleeps', 'await new Promise((resolve) => setTimeout(resolve, 600))'),
  ...esm('naps', 'await new Promise((resolve) => setTimeout(resolve, 250))'),
  ...cjs('blocks', 'Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 600)'),
  ...cjs('spawns', "require('child_process').execFileSync(process.execPath, ['-e', 'setTimeout(() => {}, 600)'])"),
  ...esm('tiny', 'export {}'),
  ...esm('unseen', 'export {}'),
  ...cjs('lazy', "exports.load = () => import('unseen')"),
  ...esm('many-turns', 'for (let turn = 0; turn < 5000; turn++) await (turn % 100 ? null : new Promise(setImmediate))'),
  ...cjs('reloaded', 'spin(200)'),
  ...esm('reimported', 'spin(200)'),
  ['node_modules/.temporary/config.cjs', SLOW],
  ['own.cjs', SLOW],
  ['config.cjs', SLOW],
  ['linked/package.json', '{ "type": "module", "main": "index.js" }'],
  ['linked/index.js', SLOW],
])

test.for(['forks', 'vmThreads'])(
  "a dependency's load is credited in the %s pool, and nothing beside it",
  async (pool) => {
    const project = makeProject({ copy: ['cases/imports.test.js'], files: PACKAGES, test: { pool } })
    symlinkSync(project.path('linked'), project.path('node_modules/linked'), 'junction')
    expectVerdicts(await project.run())
  },
)

describe("V8's compiles", () => {
  const settings = { options: { sources: { js: true } } }
  test('are credited, and what it runs is not', () => runCases(['v8'], settings))

  test('also beside coverage, a debugger and a profiler', () => {
    const execArgv = ['--inspect=127.0.0.1:0', '--cpu-prof']
    const config = { execArgv, coverage: { enabled: true, reporter: [] } }
    return runCases(['v8'], { ...settings, test: config, args: ['-t', 'first call|thousand'], filtered: true })
  })

  test('stay run time in a pool of threads, with a notice', async () => {
    const { stderr } = await runCases(['basics'], { ...settings, test: { pool: 'threads' } })
    expect(stderr).toMatch('sources.js needs Node and the forks or vmForks pool')
  })
})

test.for(NODE_AND_CHROMIUM)("Testing Library's waits pause in $where", ({ browser }) => {
  const vite = { optimizeDeps: { include: ['@testing-library/dom'] } }
  return runCases(['waits'], browser ? { browser, vite } : { test: { environment: 'jsdom' } })
})

test.runIf(hasGpu)('browser actions and snapshot polls pause', () =>
  runCases(['actions'], { browser: true, env: { CI: '1' } }),
)

test.runIf(hasGpu)("and so does the provider's actionTimeout", () =>
  runCases(['actions'], {
    browser: true,
    env: { ACTION_TIMEOUT: '900' },
    args: ['-t', 'first click|done once'],
    filtered: true,
  }),
)

test('a timeout points to a cold start only where that could explain the time', async () => {
  const source = `import { execFileSync } from 'node:child_process'
import { test } from 'vitest'
import { hang, spin } from './support/time.js'
import { wasmModule } from './support/wasm.js'
test('busy child', () => void execFileSync(process.execPath, ['-e', 'while (process.cpuUsage().user < 8e5);']))
test('quick child', () => (execFileSync(process.execPath, ['--version']), hang()))
test('busy wasm', () => WebAssembly.compile(wasmModule(1)).then(() => spin(600)))
test('idle wasm', () => WebAssembly.compile(wasmModule(1)).then(hang))`
  const run = await makeProject({ files: { 'a.test.js': source }, test: { testTimeout: 300 } }).run()
  const [busyChild, quickChild, busyWasm, idleWasm] = run.tests.map(({ errors }) => errors[0].message)
  expect(busyChild).toMatch(/A child process was at work.*beforeAll\(\(\) => precompile\(firstCall/)
  expect(busyWasm).toMatch(/A Wasm module was loaded.*beforeAll\(\(\) => precompile\(firstCall/)
  expect(busyWasm).not.toMatch('eager')
  expect(quickChild + idleWasm).not.toMatch(/precompile|eager/)
})

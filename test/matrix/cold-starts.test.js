// Dependencies, V8's own compiles, and other libraries' waits.
import { symlinkSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { expectVerdicts, hasGpu, makeProject, runCases } from '../support/cases.js'
import { PACKAGES } from '../support/packages.js'

test("a dependency's load is credited in a vm pool too, and nothing beside it", async () => {
  const project = makeProject({ copy: ['cases/imports.test.js'], files: PACKAGES, test: { pool: 'vmThreads' } })
  symlinkSync(project.path('linked'), project.path('node_modules/linked'), 'junction')
  expectVerdicts(await project.run())
})

describe("V8's compiles", () => {
  const settings = { options: { sources: { js: true } } }
  test('are credited beside coverage, a debugger and a profiler', () => {
    const execArgv = ['--inspect=127.0.0.1:0', '--cpu-prof']
    const config = { execArgv, coverage: { enabled: true, reporter: [] } }
    return runCases(['v8'], { ...settings, test: config, args: ['-t', 'first call|thousand'], filtered: true })
  })

  test('stay run time in a pool of threads, with a notice', async () => {
    const { stderr } = await runCases(['basics'], { ...settings, test: { pool: 'threads' } })
    expect(stderr).toMatch('sources.js needs Node and the forks or vmForks pool')
  })
})

test.runIf(hasGpu)("the provider's actionTimeout pauses", () =>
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
  expect(busyChild).toMatch(/A child process was at work.*await precompile\(start\)/)
  expect(busyWasm).toMatch(/A Wasm module was loaded.*beforeAll\(\(\) => precompile\(firstCall/)
  expect(busyWasm).not.toMatch('eager')
  expect(quickChild + idleWasm).not.toMatch(/precompile|eager/)
})

// The recipes of docs/troubleshooting.md that live in a setup file or the config, as they stand there.
import { readFileSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { expectVerdicts, hasGpu, makeProject } from '../support/cases.js'
import { installOnce, ROOT } from '../support/project.js'

const PAGE = readFileSync(join(ROOT, 'docs/troubleshooting.md'), 'utf8')
const WORKLOADS = join(ROOT, 'fixtures/workloads')
const recipeUnder = (heading, place = 0) =>
  [...PAGE.split(`\n## ${heading}\n`)[1].matchAll(/```\w+\n([^]*?)```/g)][place][1]

async function runWithSetup(heading, files) {
  installOnce(WORKLOADS)
  const settings = { setupFiles: ['test/setup.js'], testTimeout: 60_000 }
  const project = makeProject({ files: { 'test/setup.js': recipeUnder(heading), ...files }, test: settings })
  symlinkSync(join(WORKLOADS, 'node_modules'), project.path('node_modules'), 'junction')
  return expectVerdicts(await project.run())
}

function expectMostlyWarmUp({ meta: { compileClock: timing } }) {
  expect(timing.compile).toBeGreaterThan(2 * timing.run)
  expect(timing.byKind).toHaveProperty('warmup')
}

test("PGlite's start-up is off the clock, and a query is not", async () => {
  const source = `import { PGlite } from '@electric-sql/pglite'
import { expect, test } from 'vitest'
import { mustFail, OVER_BUDGET } from './support/cases.js'
let db
test('starts', async () => {
  db = await PGlite.create()
  expect((await db.query('select 1 as one')).rows).toEqual([{ one: 1 }])
})
test('a slow query', mustFail(OVER_BUDGET, { meta: { runBudget: 20 } }), () => db.query('select count(*) from generate_series(1, 2e6)'))`
  expectMostlyWarmUp((await runWithSetup('A database in Wasm', { 'a.test.js': source })).test('starts'))
})

test("a child process's start-up is off the clock", async () => {
  const files = {
    'src/server.js': `import { spawn } from 'node:child_process'
import { once } from 'node:events'
export class Server {
  start() {
    return once(spawn(process.execPath, ['-e', 'setTimeout(console.log, 1000)']).stdout, 'data')
  }
}`,
    'a.test.js': `import { test } from 'vitest'
import { Server } from './src/server.js'
test('starts', { timeout: 500 }, () => new Server().start())`,
  }
  expectMostlyWarmUp((await runWithSetup('A child process', files)).test('starts'))
})

test("esbuild-wasm's first call is made before the tests", async () => {
  installOnce(WORKLOADS)
  const source = `import { transform } from 'esbuild-wasm'
import { beforeAll, test } from 'vitest'
import { precompile } from 'vitest-compile-clock'
${recipeUnder('A slow first call')}
test('transforms', () => transform('let b = 2'))`
  const project = makeProject({ files: { 'a.test.js': source } })
  symlinkSync(join(WORKLOADS, 'node_modules'), project.path('node_modules'), 'junction')
  const { files, tests } = expectVerdicts(await project.run())
  expect(files[0].meta.compileClock.compile).toBeGreaterThan(3 * tests[0].meta.compileClock.run)
})

test("TypeScript's first program is built before the tests", async () => {
  const source = `import ts from 'typescript'
import { expect, test } from 'vitest'
test('checks', () => expect(ts.getPreEmitDiagnostics(ts.createProgram(['wrong.ts'], { types: [] }))).toHaveLength(1))`
  const files = { 'a.test.js': source, 'test/empty.ts': '', 'wrong.ts': 'const a: string = 1' }
  const { files: results } = await runWithSetup('A first TypeScript program', files)
  expect(results[0].meta.compileClock.byKind.warmup.ms).toBeGreaterThan(100)
})

test.runIf(hasGpu)('a dependency that is listed does not reload the page', async () => {
  const files = {
    'recipe.js': recipeUnder('Vite reloads the page'),
    'vitest.config.js': `import recipe from './recipe.js'
import { browserConfig } from './support/machine.js'
export default { ...recipe, cacheDir: '.vite', test: { browser: await browserConfig() } }`,
    'late.js': "export { screen } from '@testing-library/dom'",
    'a.test.js': `import { expect, test } from 'vitest'
const hidden = '/late.js'
test('imports', async () => expect(await import(/* @vite-ignore */ hidden)).toHaveProperty('screen'))`,
  }
  expect(expectVerdicts(await makeProject({ files }).run()).output).not.toMatch(/reload/i)
})

test('a retry with a condition gives a cold start a second chance, and a hang or a wrong answer none', async () => {
  const source = `import { expect, test } from 'vitest'
import { hang, spin } from './support/time.js'
let calls = 0
test('cold', () => spin(calls++ ? 0 : 600))
test('hangs', hang)
test('wrong', () => expect(1).toBe(2))`
  const files = { 'a.test.js': source, 'vitest.config.js': recipeUnder('A slow first call', 1) }
  const { tests } = await makeProject({ files }).run(['--testTimeout=300'])
  expect(tests.map(({ state, retryCount }) => `${state} ${retryCount}`)).toEqual(['passed 1', 'failed 0', 'failed 0'])
})

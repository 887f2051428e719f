import { describe, expect, test } from 'vitest'
import { hasGpu, NODE_AND_CHROMIUM, runCases } from '../support/cases.js'

const LIBRARY = {
  'node_modules/some-library/package.json': '{ "name": "some-library", "type": "module", "exports": "./index.js" }',
  'node_modules/some-library/index.js':
    "import { compile } from 'vitest-compile-clock/core'\nexport const build = () => compile('library', () => {})",
}

test('in Node, busy JS is run time whatever wakes it', () =>
  runCases(['wakers'], { test: { execArgv: ['--expose-gc'], testTimeout: 60_000 } }))

test.runIf(hasGpu)('and so it is in a page with no postTask', () => {
  const plugins =
    "{ name: 'drop', transformIndexHtml: () => [{ tag: 'script', children: 'delete Scheduler.prototype.postTask' }] }"
  return runCases(['wakers'], { browser: true, plugins })
})

test.runIf(hasGpu)('nor does the heartbeat credit the code that opened a span', () => {
  return runCases(['first-beat'], { browser: true })
})

describe.for(NODE_AND_CHROMIUM)('in $where', ({ browser }) => {
  test('timeouts pause for compiles, and for nothing else', async () => {
    const { output } = await runCases(['timeouts'], { browser })
    expect(output).toMatch(/The span "forgotten" \(cases\/timeouts\.test\.js:\d+:\d+\) was still open/)
  })

  test('so do hooks, fixtures and polls', () => runCases(['hooks'], { browser }))

  test('budgets judge run time', async () => {
    const run = await runCases(['budgets', 'concurrent'], {
      browser,
      test: { tags: [{ name: 'quick', meta: { runBudget: 10 } }] },
    })
    const breaches = run.tests.flatMap(({ errors }) => errors).filter(({ message }) => /is over the/.test(message))
    expect(breaches.filter(({ frames }) => !/cases\/\w+\.test\.js$/.test(frames[0]?.file))).toEqual([])
  })

  test('compile assertions count compiles and say where they came from', () => {
    const files = { ...LIBRARY, 'tsconfig.json': '{ "compilerOptions": { "experimentalDecorators": true } }' }
    const vite = { oxc: { target: 'es2022' }, optimizeDeps: { include: ['some-library'] } }
    return runCases(['assertions', 'attempts'], { browser, files, vite, copy: ['cases/sites.test.ts', 'cases/(app)'] })
  })
})

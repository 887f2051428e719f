import { test } from 'vitest'
import { hasGpu, runCases } from '../support/cases.js'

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

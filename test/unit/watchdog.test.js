import { expect, test, vi } from 'vitest'
import { STEP, Watchdog } from '../../plugin/blocked/watchdog.ts'

const LIMIT = {
  taskId: 'file',
  subject: 'Test',
  timeout: 5000,
  left: 5000,
  blockedTimeout: 30_000,
  compileTimeout: 60_000,
}

/** Gives the second in which the worker was stopped, and what was said. */
async function watchFor(seconds, { state, ...worker }) {
  const file = { name: 'a.test.js' }
  const said = []
  const watchdog = new Watchdog({
    state: { idMap: new Map([['file', Object.assign(file, { file })]]) },
    logger: { error: (text) => said.push(text) },
  })
  let time = 0
  let stoppedAt
  const stop = vi.fn(async () => void (stoppedAt = time / 1000))
  watchdog.add(() => [
    { key: 'a', fileId: 'file', state: { count: 1, ...state }, stop, ...worker, ask: async () => worker.ask?.(time) },
  ])
  for (; time <= 1000 * seconds; time += STEP) {
    watchdog.step()
    await new Promise(setImmediate)
  }
  return { stoppedAt, said }
}

test.for([
  ['a thread that is over its time', { ask: (time) => ({ left: 5000 - time }) }, 35],
  ['one that has compiled for 20 s of it', { ask: (time) => ({ left: 25_000 - time }) }, 55],
  ['one that cannot be asked', {}, 95],
  ['one that is also starved', { cpuWaitIn: () => 10_000 }, 105],
  ['one at a breakpoint', { ask: () => 'paused' }, undefined],
])('%s is named 2 s after its timeout, and ended in its own time', async ([, worker, stoppedAt]) => {
  const said = ['[compile-clock] a.test.js has not answered for 7s.']
  expect(await watchFor(120, { state: { limit: LIMIT }, ...worker })).toEqual({ stoppedAt, said })
})

test('a long import is named once, and never ended', async () => {
  const said = ['[compile-clock] a.test.js has been importing for 30s.']
  expect(await watchFor(120, { state: { stage: 'import' } })).toEqual({ stoppedAt: undefined, said })
})

test("so is blocked code that has no timeout, such as a fixture's teardown, but not a worker between files", async () => {
  const said = ['[compile-clock] a.test.js has not answered for 30s, in code that has no timeout.']
  expect(await watchFor(120, { state: { stage: 'tests' } })).toEqual({ stoppedAt: undefined, said })
  expect(await watchFor(120, { state: {} })).toEqual({ stoppedAt: undefined, said: [] })
})

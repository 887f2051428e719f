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
    getProjectByName: () => ({ vite: { environments: {} } }),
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
  const said = [
    '[compile-clock] a.test.js has not answered for 7s, and will be ended after 35s (blockedTimeout), unless it may be compiling.',
  ]
  expect(await watchFor(120, { state: { limit: LIMIT }, ...worker })).toEqual({ stoppedAt, said })
})

test.for([
  [false, 35],
  [true, 95],
])('a blocking child gets the time of a compile only inside one: %s', async ([isCompiling, stoppedAt]) => {
  expect(await watchFor(120, { state: { limit: LIMIT, child: { isCompiling } } })).toMatchObject({ stoppedAt })
})

const STALL = { count: 1, phase: 'The import of', taskId: 'file', limit: 60_000 }

test.for([
  ['is named after 30 s, and ended at its limit', {}, {}, 60, ', and will be ended after 1m (stallTimeout)'],
  ['with no limit is only named', { limit: 0 }, {}, undefined, ''],
  ['that is blocked, and at a breakpoint, is left alone', {}, { ask: () => 'paused' }],
])('a phase with no timeout %s', async ([, stall, worker, stoppedAt, ending]) => {
  const said =
    ending === undefined ? [] : [`[compile-clock] The import of a.test.js has been waiting for 30s${ending}.`]
  expect(await watchFor(120, { state: { stall: { ...STALL, ...stall } }, ...worker })).toEqual({ stoppedAt, said })
})

test('a worker between two files is left alone', async () => {
  expect(await watchFor(120, { state: {} })).toEqual({ stoppedAt: undefined, said: [] })
})

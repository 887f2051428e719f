import { expect, test } from 'vitest'
import { finishFile } from '../../plugin/vitest/host/ended-file.ts'
import { tasksInOrder } from '../../plugin/vitest/types.ts'

const aTest = (id, state, mode = 'run') => ({ id, type: 'test', mode, meta: {}, result: state && { state } })
const aSuite = (id, tasks, state) => ({ ...aTest(id, state), type: 'suite', tasks })

/** Gives what Vitest is told of a file whose worker was ended. */
async function finish(ending) {
  const rows = aSuite('rows', [aTest('loops', 'run'), aTest('later'), aTest('planned', undefined, 'todo')], 'run')
  const file = aSuite('file', [aTest('sent', 'pass'), aTest('unsent', 'run'), rows], 'run')
  const told = { logs: [] }
  const vitest = {
    state: { idMap: new Map(tasksInOrder(file).map((task) => [task.id, Object.assign(task, { file })])) },
    getProjectByName: () => ({ config: { root: '/root' } }),
    _testRun: {
      log: (log) => told.logs.push(log),
      updated: (packs) => (told.results = Object.fromEntries(packs.map(([id, result]) => [id, result]))),
    },
  }
  const outcomes = [{ id: 'unsent', result: { state: 'pass' } }]
  await finishFile(vitest, 'file', { outcomes, lines: ['Ended.'], frames: [], logs: [], ...ending })
  const states = Object.fromEntries(Object.entries(told.results).map(([id, { state }]) => [id, state]))
  return { ...told, states }
}

test('the culprit fails with its stack and its output, results that were not sent are kept, and later tests are skipped', async () => {
  const frames = [{ name: 'parse', site: { file: 'rows.js', line: 2, column: 3 } }]
  const { states, results, logs } = await finish({ suspects: ['rows', 'loops'], frames, logs: [{ content: 'clue' }] })
  expect(states).toEqual({ unsent: 'pass', loops: 'fail', later: 'skip', planned: 'todo', rows: 'fail', file: 'fail' })
  expect(results.loops.errors[0].stack).toBe(
    'Error: Ended.\n- 1 later test of this file did not run.\n    at parse (/root/rows.js:2:3)',
  )
  expect(logs).toMatchObject([{ content: 'clue', taskId: 'loops' }])
})

test("a hook's suite gets the error where no test is a suspect", async () => {
  const { results } = await finish({ suspects: [undefined, 'rows'] })
  expect([results.rows.errors.length, results.loops.errors]).toEqual([1, undefined])
})

import fc from 'fast-check'
import { beforeEach, expect, test } from 'vitest'
import {
  compile,
  getGlobalTimer,
  resetGlobalTimer,
  setGlobalTimer,
  timed,
  timedScope,
  Timer,
} from '../../plugin/core.ts'
import { Tree } from '../../plugin/toolkit/timers/tree.ts'
import { clock } from '../support/fake-clock.js'
import { SEEDED } from '../support/world.js'

function work(run, compileMs = 0) {
  clock.pass(run)
  compile('shader', () => clock.pass(compileMs))
}
const scopeNames = (timer) =>
  timer
    .tree()
    .split('\n')
    .slice(2, -1)
    .map((line) => /^│ (.*?) +\d+%/.exec(line)[1])
const chain = (labels) => labels.reduce((outer, label) => ({ label, outer }), undefined)
beforeEach(resetGlobalTimer)

test('readers give run time unless asked for another measure', () => {
  const timer = new Timer()
  timer.start('step')
  work(4, 100)
  expect(timer.stop('step')).toBe(4)
  timer.time('step', () => work(8))
  timer.record('load', 3)
  expect(timer.samples('step')).toEqual([4, 8])
  expect(timer.samples('step', { measure: 'wall' })).toEqual([104, 8])
  expect(timer.latest('step')).toBe(8)
  expect(timer.reduce('step', 'sum', { measure: 'compile' })).toBe(100)
  expect(timer.metrics('max')).toEqual({ step: 8, load: 3 })
  expect(timer.metrics({ step: 'count' })).toEqual({ step: 2, load: [3] })
  expect(timer.stats().step).toEqual({ mean: 6, std: 2, n: 2 })
  timer.reset('step')
  expect(timer.metrics()).toEqual({ load: 3 })
})

test('the reductions agree with their definitions', () => {
  fc.assert(
    fc.property(fc.array(fc.nat(10_000), { minLength: 1 }), (values) => {
      const timer = new Timer()
      for (const value of values) timer.record('x', value)
      const n = values.length
      const sum = values.reduce((a, b) => a + b)
      const sorted = Float64Array.from(values).toSorted()
      const squares = values.flatMap((a) => values.map((b) => (a - b) ** 2)).reduce((a, b) => a + b)
      const median = n % 2 ? sorted[(n - 1) / 2] : (sorted[n / 2 - 1] + sorted[n / 2]) / 2
      const wanted = {
        mean: sum / n,
        median,
        min: sorted[0],
        max: sorted[n - 1],
        std: Math.sqrt(squares / 2) / n,
        sum,
        count: n,
      }
      for (const [op, value] of Object.entries(wanted)) expect(timer.reduce('x', op)).toBeCloseTo(value, 6)
    }),
    SEEDED,
  )
})

test('a tree holds, for each path, the sum of what was added there', () => {
  const entry = fc.record({
    path: fc.array(fc.constantFrom('a', 'b', '界'), { minLength: 1, maxLength: 3 }),
    run: fc.nat(99),
    compile: fc.nat(99),
  })
  fc.assert(
    fc.property(fc.array(entry), (entries) => {
      const tree = new Tree()
      for (const { path, run, compile: ms } of entries) tree.add(chain(path), { wall: run + ms, compile: ms, run })
      for (const { path } of entries) {
        const same = entries.filter((other) => other.path.join() === path.join())
        const [run, ms] = ['run', 'compile'].map((key) => same.reduce((sum, other) => sum + other[key], 0))
        const node = path.reduce((parent, label) => parent.children.get(label), tree)
        expect([node.calls, node.split]).toEqual([same.length, { wall: run + ms, compile: ms, run }])
      }
      expect(
        new Set(
          tree
            .render()
            .split('\n')
            .map((line) => line.replaceAll('界', '  ').length),
        ).size,
      ).toBe(1)
    }),
    SEEDED,
  )
})

test('the tree and the table line up', () => {
  const timer = new Timer()
  timer.time('fit', () => {
    for (const ms of [500, 0]) timedScope('step', () => work(30, ms))
    timedScope('save\n', () => work(20))
  })
  expect(`\n${timer.tree()}\n${timer.table()}`).toMatchInlineSnapshot(`
    "
    ╭─ Total: run 80ms, compile 500ms ──────╮
    │ scope      % of run   run  compile  n │
    │ fit            100%  80ms    500ms  1 │
    │ ├─ step         75%  60ms    500ms  2 │
    │ └─ save\\n       25%  20ms      0ms  1 │
    ╰───────────────────────────────────────╯
    label           run ms  total compile ms  n
    step    30.000 ± 0.000           500.000  2
    save\\n  20.000 ± 0.000             0.000  1
    fit     80.000 ± 0.000           500.000  1"
  `)
})

test('deep scopes share their paths', () => {
  const timer = new Timer()
  const before = process.memoryUsage().heapUsed
  const scopes = Array.from({ length: 10_000 }, () => timer.scope('level'))
  // A copy of its path in each would take 800 MB.
  expect(process.memoryUsage().heapUsed - before).toBeLessThan(100e6)
  for (const scope of scopes.toReversed()) scope.dispose()
  expect(timer.reduce('level', 'count')).toBe(10_000)
})

test('concurrent scopes keep their own children', async () => {
  const timer = new Timer()
  const branch = (name) => timer.time(name, () => Promise.resolve().then(() => timedScope(`in ${name}`, () => work(1))))
  await Promise.all([branch('a'), branch('b')])
  expect(scopeNames(timer)).toEqual(['a', '└─ in a', 'b', '└─ in b'])
})

test('time is recorded when the function throws or rejects', async () => {
  const timer = new Timer()
  function fail() {
    work(5)
    throw new Error('failed')
  }
  expect(() => timer.time('x', fail)).toThrow('failed')
  await expect(timer.time('x', async () => fail())).rejects.toThrow('failed')
  expect(timer.samples('x')).toEqual([5, 5])
})

test('sync is awaited at both ends, and only the second wait is timed', async () => {
  const timer = new Timer()
  const waits = [100, 7]
  expect(await timer.time('x', () => (work(1), 'value'), { sync: async () => clock.pass(waits.shift()) })).toBe('value')
  expect(timer.samples('x')).toEqual([8])
})

test('force: false times nothing outside a scope', () => {
  const quiet = timed(function library() {}, { force: false })
  quiet()
  expect(getGlobalTimer().stats()).toEqual({})
  const scope = getGlobalTimer().scope('outer')
  quiet()
  scope.dispose()
  expect(scopeNames(getGlobalTimer())).toEqual(['outer', '└─ library'])
})

test('timed keeps the receiver, and records on the global timer of the moment', () => {
  const model = {
    size: 3,
    step: timed(function step(extra) {
      return this.size + extra
    }),
  }
  const timer = new Timer()
  setGlobalTimer(timer)
  expect([model.step(1), model.step.name, model.step.length]).toEqual([4, 'step', 1])
  expect(timer.samples('step')).toEqual([0])
})

test.each([
  [(timer) => (timer.start('a'), timer.start('a')), /"a" is already started/],
  [(timer) => timer.stop('a'), /"a" was not started/],
  [(timer) => (timer.record('b', 1), timer.samples('a')), /no samples for "a". It has: "b"/],
  [(timer) => timer.reduce('a', 'mode'), /one of mean, median, min, max, std, sum, count, but is "mode"/],
  [(timer) => timer.record('a', Number.NaN), /but is NaN/],
  [(timer) => timer.time('a', () => {}, { gpu: {} }), /"gpu".*a GPUDevice/],
])('misuse is named: %s', (call, message) => {
  expect(() => call(new Timer())).toThrow(message)
})

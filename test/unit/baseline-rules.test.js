import { describe, expect, test } from 'vitest'
import { compareWithBaseline } from '../../plugin/report/baseline/compare.ts'
import { updateBaseline } from '../../plugin/report/baseline/update.ts'

const RULES = { tolerance: 2, minMs: 20, times: true }
const tally = (compiles = 0, ms = 0) => ({ compiles, recompiles: 0, ms })

/** `tests` gives each test's run time, or that with its compiles and their time. */
function measured(tests, { speed = 1, load, conditions = [] } = {}) {
  return {
    reference: { ms: speed, load },
    conditions,
    outsideTests: tally(),
    tests: Object.entries(tests).map(([name, figures]) => {
      const [ms, ...compiled] = [figures].flat()
      return { name, ms, tally: tally(...compiled) }
    }),
  }
}

function run(tests, { names = Object.keys(tests), again = tests, id = 'f', warmStart, ...machine } = {}) {
  const first = measured(tests, machine)
  return { id, names, warmStart, failedTests: 0, first, again: again && measured(again, machine) }
}

const update = (runs, old = new Map(), isDeleted = () => false) => updateBaseline(runs, old, RULES, isDeleted)
const USUAL = { a: [100, 2, 200], b: 50, c: 1 }
const NAMES = Object.keys(USUAL)
const baseline = update([run(USUAL, { conditions: ['one GPU'] })])
const compare = (each, rules) => compareWithBaseline([each], baseline, { ...RULES, ...rules })
const text = (changes) => changes.map(({ id, what, from, to }) => `${id} ${what} ${from} ${to}`)

describe('a check', () => {
  test.for([
    ['the same', run(USUAL)],
    ['twice the time', run({ ...USUAL, b: 100 })],
    ['20 ms more', run({ ...USUAL, c: 21 })],
    ['another test paying for the compiles', run({ c: [1, 2, 200], b: 50, a: 100 }, { names: NAMES })],
    ['a filter, under which a test inherits the cold start', run({ c: [90, 2, 200] }, { names: NAMES })],
    ['a machine that is three times slower', run({ a: [300, 2, 600], b: 150, c: 3 }, { speed: 3 })],
    ['compiles that took longer on a busy machine', run({ ...USUAL, a: [100, 2, 800] }, { load: 4 })],
    ['GPU work that waited more there', run({ ...USUAL, b: 380 }, { load: 4, conditions: ['one GPU'] })],
    ['a slowdown that does not show again', run({ ...USUAL, b: 500 }, { again: USUAL })],
    ['one that shows only in the second run', run(USUAL, { again: { ...USUAL, b: 500 } })],
  ])('passes %s', ([, each]) => expect(compare(each)).toMatchObject({ grown: [], notices: [] }))

  test.for([
    ['one more compile', run({ ...USUAL, c: [1, 1] }), 'f compiles 2 3'],
    ['a slower test', run({ ...USUAL, b: 101 }), 'f > b run time 50 101'],
    ['a slower compile', run({ ...USUAL, a: [100, 2, 401] }), 'f compile time 200 401'],
    ['a slower test on a slower machine', run({ ...USUAL, b: 450 }, { speed: 3 }), 'f > b run time 50 150'],
    ['a slower compile on a busy one', run({ ...USUAL, a: [100, 2, 2400] }, { load: 4 }), 'f compile time 200 600'],
    ['slower GPU work there', run({ ...USUAL, b: 420 }, { load: 4, conditions: ['one GPU'] }), 'f > b run time 50 105'],
    ['a slower test under a filter', run({ b: 201 }, { names: NAMES }), 'f > b run time 50 201'],
  ])('fails %s', ([, each, change]) => expect(text(compare(each).grown)).toEqual([change]))

  test('lists a new test, and does not judge it', () => {
    expect(compare(run({ ...USUAL, d: [900, 5, 900] }))).toMatchObject({ grown: [], newTests: ['f > d'] })
  })

  test.for([
    ['on another GPU', { conditions: ['other GPU'] }, /another GPU adapter/],
    ['under coverage', { conditions: ['coverage'] }, /coverage/],
    ['with no second run', { again: null }, /could not be measured again/],
    ['if the test failed in its second run', { again: { a: 100 } }, /could not be measured again/],
  ])('judges the counts alone %s, and says so', ([, settings, notice]) => {
    const { grown, notices } = compare(run({ ...USUAL, b: [500, 1] }, settings))
    expect([text(grown), notices]).toEqual([['f compiles 2 3'], [expect.stringMatching(notice)]])
  })

  test('judges the counts alone with times: false', () => {
    expect(text(compare(run({ ...USUAL, b: [500, 1] }), { times: false }).grown)).toEqual(['f compiles 2 3'])
  })

  test('lists what fell, unless a filter or a warm start explains it', () => {
    const fewer = { ...USUAL, a: [100, 1, 200] }
    const runs = [run(fewer), run({ b: 50 }, { names: NAMES }), run(fewer, { warmStart: true })]
    expect(runs.map((each) => text(compare(each).shrunk))).toEqual([['f compiles 2 1'], [], []])
  })
})

describe('an update', () => {
  const entryAfter = (each) => {
    const { tests, ...figures } = update([each], baseline).get('f')
    return { ...figures, tests: Object.fromEntries(tests) }
  }

  test('leaves a time alone while it is within the tolerance', () => {
    expect(entryAfter(run({ a: [190, 1, 110], b: 120, c: 15 }))).toMatchObject({
      compiles: 1,
      compileMs: 200,
      tests: { a: 100, b: 120, c: 1 },
    })
  })

  test('keeps what did not run, adds what is new, and drops what was deleted', () => {
    const { compiles, tests } = entryAfter(run({ b: 50, d: [7, 1] }, { names: ['a', 'b', 'd'] }))
    expect([compiles, tests]).toEqual([3, { a: 100, b: 50, d: 7 }])
  })

  test('scales new times to the machine of the old ones', () => {
    expect(entryAfter(run({ ...USUAL, d: 90 }, { speed: 3 }))).toMatchObject({ referenceMs: 1, tests: { d: 30 } })
  })

  test('keeps a file that did not load, and drops one that is gone', () => {
    expect(update([{ ...run({}), names: undefined }], baseline)).toEqual(baseline)
    expect(update([], baseline, (id) => id === 'f').size).toBe(0)
  })
})

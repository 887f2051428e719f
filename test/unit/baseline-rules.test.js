import { describe, expect, test } from 'vitest'
import { compareWithBaseline } from '../../plugin/baseline/compare.ts'
import { formatBaseline } from '../../plugin/baseline/file.ts'
import { labelsOf } from '../../plugin/baseline/labels.ts'
import { describeCheck, describeUpdate } from '../../plugin/baseline/status.ts'
import { suspectsIn } from '../../plugin/baseline/times.ts'
import { needsAnotherSample, updateBaseline } from '../../plugin/baseline/update.ts'
import { describeChange } from '../../plugin/report/outputs/words.ts'

const RULES = { tolerance: 2, minMs: 20, times: true, samples: 3 }
const tally = (compiles = 0, ms = 0) => ({ compiles, recompiles: 0, ms })

/** `tests` gives each test's run time, or that with its compiles, their time and its GPU wait. */
function measured(tests, { speed = 1, load, conditions = [], hooks = 0, labels = {}, ...rest } = {}) {
  const rows = Object.entries(tests).map(([name, figures]) => {
    const [ms, compiles, compileMs, gpuWait] = [figures].flat()
    return { name, ms, gpuWait, tally: tally(compiles, compileMs) }
  })
  return {
    reference: { ms: speed, load },
    conditions,
    outsideTests: tally(),
    tests: rows,
    runMs: rows.reduce((sum, { ms }) => sum + ms, hooks),
    labels: Object.entries(labels).map(([label, compiles]) => ({ label, ...tally(compiles) })),
    ...rest,
  }
}

function run(tests, { names = Object.keys(tests), reruns = [tests, tests], warmStart, retried = [], ...machine } = {}) {
  const runs = { first: measured(tests, machine), reruns: reruns.map((each) => measured(each, machine)) }
  const numbered = new Set(names?.filter((name) => name.endsWith(' #2')))
  return { id: 'f', names, numbered, warmStart, failed: [], retried, taskIds: new Map(), explanations: {}, ...runs }
}

const update = (runs, old = new Map(), isDeleted = () => false) => updateBaseline(runs, old, RULES, isDeleted)
const record = (...args) => update([run(...args)]).baseline
const USUAL = { a: [100, 2, 200, 30], b: 50, c: 1 }
const NAMES = Object.keys(USUAL)
const baseline = record(USUAL, { conditions: ['one GPU'], labels: { blur: 1, sharpen: 1 } })
const compare = (each, against = baseline, rules) => compareWithBaseline([each], against, { ...RULES, ...rules })
const text = (changes) => changes.map(({ id, what, from, to }) => `${id} ${what} ${from} ${to}`)
const withB = (...times) => times.map((b) => ({ ...USUAL, b }))

describe('a check', () => {
  test.for([
    ['the same', run(USUAL)],
    ['twice the time', run({ ...USUAL, b: 100 })],
    ['20 ms more', run({ ...USUAL, c: 21 })],
    ['another test paying for the compiles', run({ c: [1, 2, 200], b: 50, a: 100 }, { names: NAMES })],
    ['a machine that is three times slower', run({ a: [300, 2, 600], b: 150, c: 3 }, { speed: 3 })],
    ['a slowdown that does not show again', run({ ...USUAL, b: 500 }, { reruns: [USUAL] })],
    ['one that shows in half of the reruns', run({ ...USUAL, b: 500 }, { reruns: withB(110, 90, 110, 90) })],
    ['one that shows only in a rerun', run(USUAL, { reruns: withB(500) })],
    ['the same GPU, named in more detail', run(USUAL, { conditions: ['one GPU (model 3)'] })],
  ])('passes %s', ([, each]) => expect(compare(each)).toMatchObject({ grown: [], notices: [] }))

  test.for([
    ['one more compile', run({ ...USUAL, c: [1, 1] }), 'f compiles 2 3'],
    ['a slower test', run({ ...USUAL, b: 101 }), 'f > b run time 50 101'],
    ['a much slower test, and not its file as well', run({ ...USUAL, b: 900 }), 'f > b run time 50 900'],
    ['a slower compile', run({ ...USUAL, a: [100, 2, 401] }), 'f compile time 200 401'],
    ['a slower kernel in a test that is mostly JS', run({ ...USUAL, a: [160, 2, 200, 90] }), 'f > a GPU wait 30 90'],
    ['a slower hook', run(USUAL, { hooks: 900 }), 'f run time 151 1051'],
    ['a slower test on a slower machine', run({ ...USUAL, b: 450 }, { speed: 3 }), 'f > b run time 50 150'],
    ['a slower test on a busy one', run({ ...USUAL, b: 150 }, { load: 4 }), 'f > b run time 50 150'],
    ['a much slower hook on a busy one', run(USUAL, { hooks: 400, load: 4 }), 'f run time 151 551'],
    ['a slower test under a filter', run({ b: 201 }, { names: NAMES }), 'f > b run time 50 201'],
  ])('fails %s', ([, each, change]) => expect(text(compare(each).grown)).toEqual([change]))

  test('fails many small slowdowns', () => {
    const all = (ms) => Object.fromEntries(Array.from({ length: 100 }, (_, index) => [index, ms]))
    expect(text(compare(run(all(21)), record(all(7))).grown)).toEqual(['f run time 700 2100'])
  })

  test.for([
    [[], false],
    [[55], true],
    [[95], false],
    [[95, 95], true],
    [[500], false],
    [[500, 500], true],
    [[110, 110], false],
    [[110, 110, 110], true],
  ])('after reruns of %j ms, the verdict on a limit of 100 is final: %s', ([times, isFinal]) => {
    const suspect = run({ ...USUAL, b: 120 }, { reruns: withB(...times) })
    expect(suspectsIn(suspect, baseline.get('f'), RULES)).toMatchObject([{ isFinal }])
  })

  test.for([
    ['a new test', { d: [900, 5, 900] }, {}, ['f > d']],
    ['a new suite with a slow hook', { 's > d': 1 }, { hooks: 900, suites: [{ name: 's', ms: 901 }] }, ['f > s > d']],
    ['tests of one name that a new one has joined', { 'b': 900, 'b #2': 50 }, {}, ['f > b', 'f > b #2']],
  ])('lists %s, and does not judge that', ([, tests, settings, newTests]) => {
    expect(compare(run({ ...USUAL, ...tests }, settings))).toMatchObject({ grown: [], newTests })
  })

  test.for([
    ['on another GPU', { conditions: ['other GPU'] }, /another GPU adapter/],
    ['under coverage', { conditions: ['coverage'] }, /judged: they were recorded with coverage off/],
    ['with no rerun', { reruns: [] }, /could not be measured again/],
    ['if the test failed in its rerun', { reruns: [{ a: 100 }] }, /could not be measured again/],
    ['on a busy machine that hides waits', { load: 4, missesWaits: true }, /machine was busy/],
  ])('judges the counts alone %s, and says so', ([, settings, notice]) => {
    const { grown, notices } = compare(run({ ...USUAL, b: [500, 1] }, settings))
    expect([text(grown), notices]).toEqual([['f compiles 2 3'], [expect.stringMatching(notice)]])
  })

  test.for([
    ['an earlier test was skipped', run({ b: 50, c: 90 }, { names: NAMES }), /times of f > c were not judged/],
    ['the first test was deleted', run({ b: 50, c: 90 }), /times of f > c were not judged/],
    ['a test was moved to the top', run({ c: 90, a: [11, 2, 200], b: 50 }), /times of f > c were not judged/],
    ['a skipped test leaves slack', run({ b: [50, 1], c: 1 }, { names: NAMES }), /counts of f were not judged/],
    ['a renamed one does', run({ z: USUAL.a, b: [50, 1], c: 1 }), /counts of f were not judged/],
    ['a test was retried', run(USUAL, { retried: ['b'] }), /f > b passed only on a retry/],
    ['a test was just over on a busy machine', run({ ...USUAL, b: 110 }, { load: 4 }), /machine was busy/],
    ['a GPU wait was long on a busy machine', run({ ...USUAL, a: [100, 2, 200, 95] }, { load: 4 }), /machine was busy/],
    ['a quick test took 50 ms on a busy machine', run({ ...USUAL, c: 50 }, { load: 4 }), /machine was busy/],
    ['a file took a little longer for each test there', run(USUAL, { hooks: 250, load: 4 }), /machine was busy/],
    ['a compile was slow on a busy machine', run({ ...USUAL, a: [100, 2, 800] }, { load: 4 }), /machine was busy/],
  ])('fails nothing, and says what it did not judge, where %s', ([, each, notice]) => {
    expect(compare(each)).toMatchObject({ grown: [], notices: expect.arrayContaining([expect.stringMatching(notice)]) })
  })

  test.for([
    [120, true],
    [500, false],
  ])('one rerun that load blurs is the last, if the first run took %i ms: %s', ([b, isFinal]) => {
    const suspect = run({ ...USUAL, b }, { load: 4, reruns: withB(120) })
    expect(suspectsIn(suspect, baseline.get('f'), RULES)).toMatchObject([{ verdict: 'obscuredByLoad', isFinal }])
  })

  test('judges the counts alone with times: false', () => {
    const { grown } = compare(run({ ...USUAL, b: [500, 1] }), baseline, { times: false })
    expect(text(grown)).toEqual(['f compiles 2 3'])
  })

  test('lists what fell, unless a filter or a warm start explains it', () => {
    const fewer = { ...USUAL, a: [100, 1, 200] }
    const runs = [run(fewer), run({ b: 50 }, { names: NAMES }), run(fewer, { warmStart: true })]
    expect(runs.map((each) => text(compare(each).shrunk))).toEqual([['f compiles 2 1'], [], []])
  })

  test('names the labels that grew, and no other', () => {
    const { grown } = compare(run({ ...USUAL, b: [50, 3] }, { labels: { blur: 1, sharpen: 3, fresh: 1 } }))
    expect(describeChange(grown[0])).toEqual(['f: compiles grew from 2 to 5', '  sharpen: 1 to 3', '  fresh: 0 to 1'])
  })

  /** Each of `sites` is a file, a line and the compiles of the label "program" there. */
  function withSites(...sites) {
    const each = run({ a: [1, sites.reduce((sum, [, , count]) => sum + count, 0)] }, { reruns: [] })
    each.first.labels = sites.map(([file, line, count]) => ({
      label: 'program',
      site: { file, line },
      ...tally(count),
    }))
    return each
  }

  test.for([
    [
      'another file',
      [
        ['x.js', 4, 3],
        ['x.js', 9, 1],
        ['y.js', 2, 5],
      ],
      ['  program at y.js:2: 1 to 5'],
    ],
    [
      'lines that have moved',
      [
        ['x.js', 14, 3],
        ['x.js', 19, 2],
        ['y.js', 2, 1],
      ],
      ['  program at x.js:19: 1 to 2'],
    ],
    [
      'a new file',
      [
        ['x.js', 4, 3],
        ['x.js', 9, 1],
        ['y.js', 2, 1],
        ['z.js', 1, 1],
      ],
      ['  program at z.js:1: 0 to 1'],
    ],
  ])('names the site that grew, among those of one label: %s', ([, sites, wanted]) => {
    const old = update([withSites(['x.js', 4, 3], ['x.js', 9, 1], ['y.js', 2, 1])]).baseline
    expect(describeChange(compare(withSites(...sites), old).grown[0]).slice(1)).toEqual(wanted)
  })

  test('blames no compile that is ignored', () => {
    const span = { kind: 'wasm', label: 'vendor', ms: 900, counted: false, ignored: true }
    expect(labelsOf({ spans: [span], omitted: [] }, '/root')).toEqual([])
  })

  test.for([
    ['as many as it used to', 2, ['f compiles 2 3'], false],
    ['more, which is not judged', 9, ['f compiles 2 3'], false],
    ['none, which leaves slack', 0, [], true],
  ])('counts the compiles of a test that failed, if it made %s', ([, compiles, grown, hasSlack]) => {
    const failing = run({ b: [50, 1], c: 1 }, { names: NAMES, failed: [{ name: 'a', tally: tally(compiles) }] })
    const comparison = compare(failing)
    expect([text(comparison.grown), /counts of f/.test(comparison.notices)]).toEqual([grown, hasSlack])
  })

  test('never advises an update for a time that was taken under load', () => {
    const adviceAt = (load) => {
      const slow = run({ ...USUAL, b: 500 }, { load })
      return describeCheck([slow], compare(slow), { isEnforced: true, command: '--update' }).advice
    }
    expect([adviceAt(1).includes('--update'), adviceAt(4).includes('update')]).toEqual([true, false])
  })
})

describe('on a busy machine', () => {
  /** The test `b` by the lenient and the strict reading. */
  function between(lenient, strict) {
    const each = run({ ...USUAL, b: lenient }, { load: 4 })
    for (const sample of [each.first, ...each.reruns]) sample.tests[1].unexcused = strict - lenient
    return each
  }

  test.for([
    ['holds if the strict reading is within the limit', 40, 90, [], false],
    ['is not judged between the readings', 40, 400, [], true],
    ['fails if the lenient one is over it', 300, 400, ['f > b run time 50 300'], false],
  ])('a time %s', ([, lenient, strict, grown, isUnjudged]) => {
    const comparison = compare(between(lenient, strict))
    expect([text(comparison.grown), /f > b were not judged/.test(comparison.notices)]).toEqual([grown, isUnjudged])
  })

  test('an update records the strict reading, loosens nothing for it, and a quiet one tightens it', () => {
    const timeAfter = (each, old) => update([each], old).baseline.get('f').tests.get('b')
    const loose = update([between(40, 400)]).baseline
    expect([
      loose.get('f').tests.get('b'),
      timeAfter(between(40, 400), baseline),
      timeAfter(run(USUAL), loose),
    ]).toEqual([400, 50, 50])
  })
})

test("an entry from before a Worker's Wasm was credited holds, says what it leaves out, and is renewed by an update", () => {
  const traced = (ms) => {
    const each = run({ ...USUAL, a: [100, 2, 200 + ms, 30] })
    for (const sample of [each.first, ...each.reruns]) sample.tests[0].tally.tracedMs = ms
    return each
  }
  expect(compare(traced(900))).toMatchObject({
    grown: [],
    notices: [expect.stringMatching('compile time of f was not judged in full')],
  })
  const renewed = update([traced(900)], baseline)
  expect([renewed.loosened, text(compare(traced(3000), renewed.baseline).grown)]).toEqual([
    [],
    ['f compile time 1100 3200'],
  ])
})

test('the status line says how much was judged', () => {
  const statusOf = (each) => describeCheck([each], compare(each), { times: true }).text
  const recorded = update([run({ a: 10, b: 10 })]).baseline
  const held = run({ a: 10, b: 10 })
  expect(describeCheck([held], compare(held, recorded), { times: false }).text).toBe(
    'The baseline holds for 2 tests in 1 file, by their counts alone.',
  )
  expect(statusOf(run({ unknown: 10 }))).toBe('The baseline holds for 0 tests in 1 file, as far as it could judge.')
})

describe('an update', () => {
  const entryAfter = (each, old = baseline) => {
    const { tests, ...figures } = update([each], old).baseline.get('f')
    return { ...figures, tests: Object.fromEntries(tests) }
  }

  test('records the median, so that one slow run loosens nothing', () => {
    expect(entryAfter(run({ ...USUAL, b: 400 }, { reruns: withB(52, 48) }), new Map()).tests.b).toBe(52)
  })

  test('measures again only what it is about to write', () => {
    const labels = { blur: 1, sharpen: 1 }
    const needs = (tests, reruns, old, rules) =>
      needsAnotherSample(run(tests, { reruns, labels }), old, { ...RULES, ...rules })
    const entry = baseline.get('f')
    const slower = { ...USUAL, b: 500 }
    expect([needs(USUAL, []), needs(slower, [USUAL], entry), needs(slower, [], entry)]).toEqual([true, true, true])
    expect([
      needs(USUAL, [], entry),
      needs(USUAL, [USUAL, USUAL]),
      needs(USUAL, [], undefined, { samples: 1 }),
    ]).toEqual([false, false, false])
  })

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

  test('lowers the count though a test is skipped', () => {
    const old = record({ a: [1, 2], b: [1, 16] })
    expect(entryAfter(run({ b: [1, 1] }, { names: ['a', 'b'] }), old).compiles).toBe(3)
  })

  test("adds a new test to the file's time, which would otherwise be left near its limit", () => {
    expect(entryAfter(run({ ...USUAL, d: 140 })).runMs).toBe(291)
  })

  test('scales new times to the machine of the old ones, and takes no sleep for a gain there', () => {
    const { referenceMs, tests } = entryAfter(run({ ...USUAL, d: 90 }, { speed: 3 }))
    expect([referenceMs, tests]).toEqual([1, { a: 100, b: 50, c: 1, d: 30 }])
  })

  test('on a quicker machine leaves a baseline that the slower one passes', () => {
    const onCi = { a: 300, b: 750, sleep: 200 }
    const old = record({ ...onCi, b: 300 }, { speed: 3 })
    const updated = update([run({ a: 100, b: 250, sleep: 200 })], old).baseline
    expect(compare(run(onCi, { speed: 3 }), updated).grown).toEqual([])
    expect(text(compare(run({ ...onCi, a: 900 }, { speed: 3 }), updated).grown)).toEqual(['f > a run time 100 300'])
  })

  test('does not raise a time that load may explain', () => {
    const { baseline: after, notices } = update([run({ ...USUAL, b: 500 }, { load: 4, missesWaits: true })], baseline)
    expect([after.get('f').tests.get('b'), notices]).toEqual([50, [expect.stringMatching('machine was busy')]])
  })

  test('lists each limit that it loosens or drops', () => {
    const result = update([run({ a: [100, 3, 200, 30], b: 500, d: [70, 1] })], baseline)
    expect([text(result.loosened), result.dropped]).toEqual([['f compiles 2 3', 'f > b run time 50 500'], ['f > c']])
    expect(describeUpdate('file.json', baseline, result).text).toMatch('updated for 1 file, and loosens 2 limits')
  })

  test('stores no label that changes from run to run, and a breach then gives them one line', () => {
    const labelled = (suffixes) => ({ labels: Object.fromEntries(['blur', ...suffixes].map((name) => [name, 1])) })
    const recording = run({ a: [1, 3] }, labelled(['k1', 'k2']))
    recording.reruns = [measured({ a: [1, 3] }, labelled(['k3', 'k4']))]
    const old = update([recording]).baseline
    expect(formatBaseline(old)).not.toMatch(/k\d/)
    expect(needsAnotherSample(run({ a: [1, 3] }, { reruns: [], ...labelled(['k5', 'k6']) }), old.get('f'), RULES)).toBe(
      false,
    )
    const { grown } = compare(run({ a: [1, 4] }, labelled(['k7', 'k8', 'k9'])), old)
    expect(describeChange(grown[0]).slice(1)).toEqual(['  other labels, such as k7: 2 to 3'])
  })

  test('keeps a file that did not load, and drops one that is gone', () => {
    expect(update([{ ...run({}), names: undefined }], baseline).baseline).toEqual(baseline)
    expect(update([], baseline, (id) => id === 'f')).toMatchObject({ baseline: { size: 0 }, dropped: ['f'] })
  })
})

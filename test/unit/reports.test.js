// The terminal, Markdown and HTML, drawn from one made-up report.
import { describe, expect, test } from 'vitest'
import { analyse } from '../../plugin/report/analysis.ts'
import { measure } from '../../plugin/baseline/measure.ts'
import { buildReport, noticesOf, whyUnreadable } from '../../plugin/report/model.ts'
import { pageDataOf } from '../../plugin/report/outputs/html/data.ts'
import { formatHtml } from '../../plugin/report/outputs/html/page.ts'
import { junitProperties } from '../../plugin/report/outputs/junit.ts'
import { formatMarkdown } from '../../plugin/report/outputs/markdown.ts'
import { formatSummary } from '../../plugin/report/outputs/summary.ts'
import { buildTrace } from '../../plugin/report/outputs/trace.ts'
import { formatVerdicts } from '../../plugin/report/outputs/verdicts.ts'
import { outlineOf } from '../../plugin/report/sections.ts'
import { adviseTimeout } from '../../plugin/report/timeout-advice.ts'
import { stripVTControlCharacters } from 'node:util'

function timing(run, compile = 0, rest = {}) {
  const count = Number(compile > 0)
  return { wall: run + compile, compile, run, count, byKind: count ? { webgpu: { ms: compile, count } } : {}, ...rest }
}

const site = (file, line) => ({ file, line, column: 1 })
function span(file, rest) {
  const times = { start: 0, end: 300, ms: 300 }
  const places = { site: site('src/cache.ts', 7), testSite: site(file, 3) }
  return { id: 1, kind: 'webgpu', label: 'blur', counted: true, fingerprint: 'f', ...times, ...places, ...rest }
}

/** As much of Vitest's TestModule as the model reads. */
function moduleOf(file, tests, { errors = [], version = 1 } = {}) {
  const cases = tests.map(({ name, state = 'passed', error, time }, at) => ({
    id: `${file}_${at}`,
    type: 'test',
    name,
    fullName: name,
    options: {},
    result: () => ({ state, errors: error && [{ message: error }] }),
    meta: () => ({ compileClock: time }),
    diagnostic: () => ({ retryCount: 0 }),
  }))
  const detail = {
    version,
    startTime: 1,
    adapters: ['one GPU'],
    notices: ['a notice'],
    reference: { ms: 1 },
    loading: { wall: 50, compile: 0, run: 50 },
    starts: [0, ...tests.map((_, at) => at)],
    tasks: Object.fromEntries(tests.map((each, at) => [at + 1, { spans: [], omitted: [], ...each.detail }])),
  }
  const run = tests.reduce((sum, { time }) => sum + (time?.run ?? 0), 80)
  return {
    id: file,
    relativeModuleId: file,
    project: { name: '', config: { testTimeout: 5000, root: '/root' } },
    children: Object.assign([...cases], { allTests: () => cases, allSuites: () => [] }),
    meta: () => ({ __compileClock: detail, compileClock: timing(run, 300) }),
    errors: () => errors.map((message) => ({ message })),
    state: () => (errors.length || tests.some(({ error }) => error) ? 'failed' : 'passed'),
  }
}

const cold = (file) => ({ name: 'cold', time: timing(20, 300), detail: { spans: [span(file)], savedFromTimeout: 100 } })
const omitted = [{ kind: 'webgpu', label: 'tiny', spans: 9, count: 9, ms: 1 }]
const MODULES = [
  moduleOf('a.test.js', [
    cold('a.test.js'),
    {
      name: 'again',
      time: timing(5, 300),
      detail: { spans: [span('a.test.js', { id: 2, recompile: true })], omitted },
    },
    { name: 'crowded', time: timing(900, 0, { cpuWait: 800, gpuWait: 450 }), detail: { savedFromLoad: true } },
    { name: 'tight', time: timing(90, 0, { budget: { used: 90, limit: 100 } }), detail: { warnings: ['too slow'] } },
    { name: '<b>fails', state: 'failed', error: 'wrong\n- why', time: timing(40) },
    { name: 'skipped', state: 'skipped' },
  ]),
  moduleOf('b.test.js', [cold('b.test.js')]),
  moduleOf('broken.test.js', [], { errors: ['Cannot find module'] }),
]
const functions = [{ name: 'sortRows', site: site('src/rows.ts', 11), share: 0.79 }]
const grown = [{ id: 'a.test.js > tight', what: 'run time', from: 20, to: 90, cause: 'busy', functions }]
const report = {
  ...buildReport(MODULES),
  baseline: { grown, shrunk: [], newTests: ['b.test.js > cold'], notices: [] },
  baselineStatus: { outcome: 'exceeded', text: 'The baseline is exceeded.', advice: 'Accept it.' },
}
const findings = analyse(report)
const outline = outlineOf(findings, 'auto')
const summary = formatSummary(findings, outline, { top: 5, columns: 80, withRows: true })
const OUTPUTS = {
  terminal: stripVTControlCharacters([...summary, ...formatVerdicts(outline)].join('\n')),
  Markdown: formatMarkdown(outline, 5),
  HTML: formatHtml(pageDataOf(report, outline, 'kernels'), ''),
}

describe.for(Object.entries(OUTPUTS))('the %s', ([, text]) => {
  test.for([
    'Compile time by kind',
    'Recompiles wasted 300ms',
    'Compiled in several files',
    'Saved from a timeout',
    'waited 800ms of 900ms',
    '90/100ms',
    'too slow',
    'The machine was overloaded',
    '9 spans omitted',
    'sortRows at src/rows.ts:11 (79%)',
    'Accept it.',
    'testTimeout: 500 is enough',
  ])('has "%s"', (finding) => expect(text).toContain(finding))

  test('names each file that shares a compile', () => expect(text).toMatch(/a\.test\.js:3[^]{1,30}b\.test\.js:3/))
})

test('the report files open on the verdict, with a file that did not load first', () => {
  expect(OUTPUTS.Markdown).toMatch(
    /^## .*\n\n\*\*Failed.\*\* 2 files failed, 5 tests passed, 1 test failed, 1 test skipped/,
  )
  expect(outline.sections[0].items.map(({ title }) => title)).toEqual(['broken.test.js', 'a.test.js > <b>fails'])
  expect(OUTPUTS.HTML).toContain('<title>Failed: kernels')
  expect(OUTPUTS.HTML + OUTPUTS.Markdown).not.toContain('<b>')
})

test.for([
  ['an unhandled error', { unhandledErrors: ['boom'] }, true],
  ['an interruption', { interrupted: true }, true],
  ['a missing baseline', { baselineStatus: { outcome: 'error', text: 'There is none.' } }, true],
  ['a breach that only warns', { baselineStatus: { outcome: 'warned', text: 'Exceeded.' } }, false],
])('the verdict on tests that passed takes in %s', ([, more, hasFailed]) => {
  expect(outlineOf(analyse({ ...buildReport([MODULES[1]]), ...more }), 'auto').hasFailed).toBe(hasFailed)
})

test('the baseline gets judged times, and a file time without its loading or its failed tests', () => {
  const { first, failed } = measure(MODULES[0])
  expect(first.tests[2]).toMatchObject({ name: 'crowded', ms: 100, gpuWait: 50 })
  expect([first.runMs, failed]).toEqual([20 + 5 + 900 + 90 + 30, ['<b>fails']])
  expect(first.labels.map(({ label, compiles, recompiles }) => `${label} ${compiles} ${recompiles}`)).toEqual([
    'blur 1 0',
    'blur 1 1',
    'tiny 9 0',
  ])
})

test('the trace and JUnit have the waits', () => {
  expect(buildTrace(report).traceEvents.find(({ name }) => name === 'crowded').args).toMatchObject({
    cpuWait: 800,
    gpuWait: 450,
  })
  expect(junitProperties({ compileClock: report.files[0].tests[2].timing })).toContainEqual({
    type: 'compileClock.gpuWait',
    message: '450',
  })
})

test('a blob of a later version is refused, and a notice is given once', () => {
  expect([whyUnreadable(MODULES), whyUnreadable([moduleOf('a', [], { version: 2 })])]).toEqual([
    undefined,
    expect.stringMatching('have version 2'),
  ])
  expect([...noticesOf(MODULES)]).toEqual(['a notice'])
})

test('the advice on testTimeout sets outliers aside, and never raises the timeout', () => {
  const tests = (times, limit) => times.map((ms, at) => ({ title: `test ${at}`, ms, limit }))
  const quick = Array.from({ length: 20 }, () => 50)
  expect(adviseTimeout('testTimeout', tests([4000, ...quick], 5000))).toMatchObject({
    ms: 200,
    outliers: [{ title: 'test 0' }],
  })
  expect(adviseTimeout('testTimeout', tests([3000, 900, ...quick.map(() => 300)], 30_000)).ms).toBe(1000)
  expect(adviseTimeout('testTimeout', tests([4000, 3000], 5000))).toBeUndefined()
})

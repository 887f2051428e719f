// The terminal's summary, drawn from a report that a real run has saved.
import { readFileSync } from 'node:fs'
import { stripVTControlCharacters } from 'node:util'
import { expect, test } from 'vitest'
import { analyse } from '../../plugin/report/analysis.ts'
import { formatSummary } from '../../plugin/report/outputs/summary.ts'
import { outlineOf } from '../../plugin/report/sections.ts'

const SAVED = new URL('../../fixtures/saved/version-1/vitest-5.report.json', import.meta.url)

/** The sample is older than the field `id`. */
function saved() {
  const report = JSON.parse(readFileSync(SAVED, 'utf8'))
  for (const file of report.files) {
    file.id = file.file
    for (const task of [...file.suites, ...file.tests]) task.id = `${file.id} > ${task.fullName}`
  }
  return report
}

const cells = (text) => text.replace(/[\p{Script=Han}🎨]/gu, '  ').length

function summaryOf(report, top) {
  const findings = analyse(report)
  return stripVTControlCharacters(formatSummary(findings, outlineOf(findings, 'auto'), { top, columns: 80 }).join('\n'))
}

/** A report of one file, whose tests compile nothing. */
function plainReport(tests, more) {
  const timingOf = (run) => ({ wall: run, compile: 0, run, count: 0, byKind: {} })
  const task = ({ id, run, ...rest }) => ({
    id,
    state: 'passed',
    timing: timingOf(run),
    spans: [],
    omitted: [],
    ...rest,
  })
  const file = { ...task({ id: 'a.test.js', run: 2000 }), testTimeout: 5000, hookTimeout: 10_000, suites: [], ...more }
  return { version: 1, total: file.timing, adapters: [], files: [{ ...file, tests: tests.map(task) }] }
}

test('it says what to fix, in 80 columns of plain text', () => {
  const summary = summaryOf(saved(), 10)
  for (const pattern of [
    /Compile time by kind\n +jit \S+ \(\d+\)/,
    /Tests by compile time.*\n(.*\n)*? +█+░* +\S+ \+ \S+ +reports\/blur.test.js > saved\n/,
    /Costliest compiles.*\n(.*\n)*? +heavy +1× +\S+ +reports\/blur.test.js:\d+\n/,
    /Recompiles wasted \S+\n +small +1× /,
    /Saved from a timeout\n +timeout \d+ms +reports\/blur.test.js > saved\n/,
    /Compile +\S+ \(\d+%\) in \d+ compiles, run /,
  ]) {
    expect(summary).toMatch(pattern)
  }
  expect(summary.replaceAll('\n', '')).not.toMatch(/\p{Cc}/u)
  expect(summary.split('\n').filter((line) => cells(line) > 80)).toEqual([])
})

test('it keeps to `top` rows', () => {
  expect(summaryOf(saved(), 1)).toMatch(/Costliest compiles \(1 of \d+\)\n.*\n Recompiles/)
})

test('a suite that compiles nothing gets no tables and no totals, only the advice on timeouts', () => {
  const tests = [
    { id: 'quick', run: 2 },
    { id: 'start-up', run: 1500, timeout: 30_000 },
  ]
  expect(summaryOf(plainReport(tests, { slowestHook: { ms: 200, timeout: 10_000 } }))).toMatch(
    /^ testTimeout: \d+ is enough, if .*\n +\S+ +start-up\n hookTimeout: 1000 is enough.*\n$/,
  )
})

test('and no advice after a timeout', () => {
  const slow = { id: 'slow', run: 500, state: 'failed', error: 'Test timed out in 500ms.' }
  expect(summaryOf(plainReport([{ id: 'quick', run: 2 }, slow]))).toBe('')
})

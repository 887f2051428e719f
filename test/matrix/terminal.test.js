import { stripVTControlCharacters } from 'node:util'
import { afterAll, describe, expect, test } from 'vitest'
import { makeProject } from '../support/cases.js'
import { Project, ROOT } from '../support/project.js'

const project = new Project({ copy: ['reports'], options: { reporter: { top: 10 } } })
afterAll(() => project.remove())

const cells = (text) => text.replace(/[\p{Script=Han}🎨]/gu, '  ').length
// Vitest prints its root, and a clone's folder usually has "compile" in its name.
const withoutRoot = (output) => output.replaceAll(ROOT, '')
const summaryOf = (output) => output.slice(output.indexOf(' Compile time by kind'))
const linesOf = (output, pattern) =>
  output
    .slice(0, output.indexOf('Test Files'))
    .split('\n')
    .filter((line) => pattern.test(line))
const columnStarts = (lines) => new Set(lines.map((line) => cells(line.slice(0, line.search(/ compile \d/)))))

describe('the column', () => {
  test.for(['default', 'verbose', 'tree'])('lines up in the %s reporter', async (reporter) => {
    const { stdout } = await project.vitest(['run', 'blur', `--reporter=${reporter}`])
    expect(stdout).toMatch(/saved +\d+ms +compile \S+ \d+% \(1\) +run \S+( +cpu wait \S+)?\n/)
    expect(stdout).toMatch(/over budget +\d+ms +run \S+ +budget \d+\/10ms( +cpu wait \S+)?\n/)
    expect(linesOf(stdout, /plain.*run/)).toEqual([])
    expect(columnStarts(linesOf(stdout, / compile \d/)).size).toBe(1)
    expect(stdout).not.toMatch('Compile and run time')
  })

  test("lines up over the default reporter's files", async () => {
    const source =
      "import { test } from 'vitest'\nimport { compile } from 'vitest-compile-clock/core'\ntest('a', () => compile('a', () => {}))"
    const files = { 'a.test.js': source, '着色器.test.js': source, 'a-much-longer-name.test.js': source }
    const lines = linesOf((await makeProject({ files }).vitest(['run', '--reporter=default'])).stdout, / compile \d/)
    expect([lines.length, columnStarts(lines).size]).toEqual([3, 1])
  })

  test('is coloured where colour is on', async () => {
    const { stdout } = await project.vitest(['run', 'blur', '--reporter=verbose'], {
      NO_COLOR: undefined,
      FORCE_COLOR: '1',
    })
    expect(stdout).toContain('compile\u001b[22m \u001b[35m')
    expect(columnStarts(linesOf(stripVTControlCharacters(stdout), / compile \d/)).size).toBe(1)
  })

  test('becomes a block where a reporter has no lines for it', async () => {
    const { stdout } = await project.vitest(['run', 'blur', '--reporter=dot'])
    expect(stdout).toMatch(/Compile and run time\n +reports\/blur.test.js > saved\n +compile \S+ \d+% \(1\) +run /)
  })
})

describe('the summary', () => {
  test("follows Vitest's own, and has what only a run of several files gives", async () => {
    const { stdout } = await project.vitest(['run', '--reporter=default'])
    const summary = summaryOf(stdout)
    expect(stdout.indexOf('Duration')).toBeLessThan(stdout.indexOf(summary))
    for (const pattern of [
      /tiny +1000×/,
      /Compiled in several files\n +heavy +2 files +\S+\n +from reports\/blur.test.js:5\n +from reports\/odd-names.test.js:\d+\n/,
      /Slowest tests by run time.*\n(   .*\n)+ testTimeout: \d+00 is enough/,
      /800 spans omitted/,
      /Compile +\S+ \(\d+%\) in 1010 compiles, run /,
    ]) {
      expect(summary).toMatch(pattern)
    }
    expect(summary, 'the one tight budget is of a test that failed').not.toMatch('Budgets over')
    expect(summary).toContain(String.raw`\u001b[31m"<&>\n::error::`)
    expect(summary.replaceAll('\n', '')).not.toMatch(/\p{Cc}/u)
    expect(summary.split('\n').filter((line) => cells(line) > 80)).toEqual([])
  })

  test("lists a tight budget that held, and its run time is that of Vitest's tests", async () => {
    const source = `import { test } from 'vitest'
import { currentTiming, expectWithin } from 'vitest-compile-clock'
import { sleep } from './support/time.js'
import { blockingCompile } from './support/cases.js'
await sleep(1500)
test('compiles', () => blockingCompile(2))
test('tight', () => sleep(700).then(() => expectWithin(currentTiming().run * 1.2)))`
    const { stdout } = await makeProject({ files: { 'a.test.js': source } }).run()
    expect(stdout).toMatch(/Budgets over 80% used\n +\d+\/\d+ms +a.test.js > tight\n/)
    expect(stdout).toMatch(/in 1 compile, run (\d+ms|1\.\d+s)\n/)
  })

  test.for(['minimal', 'agent'])('is one line for the %s reporter, whose failures keep their column', async (name) => {
    const { stdout } = await project.vitest(['run', 'blur', `--reporter=${name}`])
    expect(stdout).toMatch(/Duration.*\n+ +Compile +\S+ \(\d+%\) in 7 compiles, run \S+\n+$/)
    expect(linesOf(stdout, /over budget.*budget \d+\/10ms|saved/)).toHaveLength(1)
  })

  test('is absent when nothing compiled and no budget is set', async () => {
    const { output } = await makeProject({
      files: { 'a.test.js': "import { test } from 'vitest'\ntest('a', () => {})" },
    }).run()
    expect(output).toMatch('1 passed')
    expect(withoutRoot(output)).not.toMatch(/compile/i)
  })

  test('is absent, with the column, under reporter: false', async () => {
    const { stdout } = await makeProject({ copy: ['reports'], options: { reporter: false } }).run(['odd'])
    expect(stdout).toMatch('3 passed')
    expect(withoutRoot(stdout)).not.toMatch(/compile/i)
  })
})

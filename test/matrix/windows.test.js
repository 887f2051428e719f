import { availableParallelism } from 'node:os'
import { beforeAll, describe, expect, test } from 'vitest'
import { windowsNode } from '../../fixtures/support/machine.js'
import { expectVerdicts, makeProject } from '../support/cases.js'
import { underLoad } from '../support/load.js'
import { makeWindowsProject, prepareWindows } from '../support/windows.js'

const BASELINE = 'compile-clock.baseline.json'

describe.runIf(windowsNode)('on Windows', () => {
  beforeAll(prepareWindows)

  test('timeouts, budgets and imports hold, and the reports have the paths of any other system', async () => {
    const files = {
      'node_modules/slow/index.js': 'for (const end = Date.now() + 1200; Date.now() < end; );',
      'node_modules/slow/package.json': '{ "name": "slow", "main": "index.js" }',
    }
    const outputFile = { json: 'out\\report.json', markdown: 'out/report.md', html: 'out/report.html' }
    const project = makeWindowsProject({
      copy: ['cases/windows.test.js'],
      files,
      options: { outputFile },
      test: { globals: true },
    })
    expectVerdicts(await project.run())
    const [file] = project.json('out/report.json').files
    expect(file.file).toBe('cases/windows.test.js')
    expect(file.tests[1].spans).toMatchObject([{ label: 'blocking', site: { file: 'support/cases.js' } }])
    expect(project.read('out/report.md')).toMatch('support/cases.js:')
    expect(project.read('out/report.html')).toMatch('cases/windows.test.js')
  })

  test('its baseline serves Linux, and the other way round', async () => {
    const settings = { copy: ['baseline'], options: { baseline: { minMs: 400, samples: 1 } } }
    const [windows, linux] = [makeWindowsProject(settings), makeProject(settings)]
    for (const project of [windows, linux]) expect((await project.run(['blur', '--update'])).code).toBe(0)
    const [fromWindows, fromLinux] = [windows, linux].map((project) => project.read(BASELINE))
    windows.write({ [BASELINE]: fromLinux })
    linux.write({ [BASELINE]: fromWindows })
    for (const project of [windows, linux]) {
      const { code, output } = await project.run(['blur'], { VITE_FAULT: 'blur cache' })
      expect([code, output]).toEqual([
        1,
        expect.stringMatching(/compiles grew from 2 to 3\s+blur at baseline\/kernels.js:\d+: 2 to 3/),
      ])
      expect(output).not.toMatch(/time grew|not judged/)
    }
  })

  test.for(['forks', 'threads'])('in %s, an endless loop is ended with its line', async (pool) => {
    const files = {
      'a.test.js': `const end = Date.now() + 120_000
function parseRows() { for (let i = 0; i % 1e8 || Date.now() < end; i++); }
test('loads', { timeout: 500 }, () => parseRows())`,
      'b.test.js': "test('other', () => {})",
    }
    const options = { blockedTimeout: 1000 }
    const run = await makeWindowsProject({ files, options, test: { globals: true, maxWorkers: 1, pool } }).run()
    expect([run.code, run.test('other')?.state, run.errors], run.output).toEqual([1, 'passed', []])
    expect(run.test('loads').errors[0].message).toMatch('It was running parseRows at a.test.js:2')
  })

  test('a busy machine excuses work, and no blocking wait', async () => {
    const project = makeWindowsProject({ copy: ['cases/estimate.test.js'] })
    expectVerdicts(await underLoad(2 * availableParallelism(), () => project.run()))
  })
})

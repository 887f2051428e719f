import { availableParallelism } from 'node:os'
import { describe, expect, test } from 'vitest'
import { expectVerdicts, hasGpu, makeProject, runCases } from '../support/cases.js'
import { underLoad } from '../support/load.js'

const whileBusy = (work) => underLoad(2 * availableParallelism(), work)
const WORK = `import { test } from 'vitest'
import { spin } from './support/time.js'
test('works', { meta: { runBudget: 250 } }, () => spin(200))`

describe.runIf(process.platform === 'linux')('on a busy machine', () => {
  test.for(['forks', 'vmThreads'])(
    'the verdicts are those of an idle one in %s, and the reports say why',
    async (pool) => {
      const options = { outputFile: { json: 'report.json', trace: 'trace.json' } }
      const project = makeProject({ copy: ['cases/busy.test.js'], options, test: { pool } })
      const args = ['--reporter=verbose', '--reporter=junit', '--outputFile.junit=junit.xml']
      const { stdout } = expectVerdicts(await whileBusy(() => project.run(args)))
      expect(stdout).toMatch(/holds > a budget .* budget \d+\/300ms +cpu wait \S+\n/)
      expect(stdout).toMatch(/Saved from a busy machine.*\n +waited \S+ of [^]*The machine was overloaded/)
      const [file] = project.json('report.json').files
      expect(file.tests.some(({ savedFromLoad, timing }) => savedFromLoad && timing.cpuWait > 0)).toBe(true)
      expect(project.json('trace.json').traceEvents.some(({ args: { cpuWait } }) => cpuWait > 0)).toBe(true)
      expect(project.read('junit.xml')).toMatch('compileClock.cpuWait')
    },
  )

  test.runIf(hasGpu)("a software driver's threads are covered", async () => {
    const calibration = await makeProject({ copy: ['workloads/worth/calibrate.test.js'] }).run()
    const env = { LAPS: String(Math.round(2.5 * calibration.tests[0].meta.laps)) }
    await whileBusy(() => runCases(['busy-kernel'], { env }))
  })

  const divert = (to) => `const fs = require('fs'), { openSync } = fs
fs.openSync = (path, ...rest) => openSync(rest.length && String(path).startsWith('/proc/thread-self') ? '${to}' : path, ...rest)`

  test('nothing is excused if that is off, or if /proc is missing or gives zeros', async () => {
    const files = {
      'a.test.js': WORK,
      'zeros': '0 0 0\n',
      'missing.cjs': divert('missing'),
      'zeros.cjs': divert('zeros'),
    }
    const project = (name, options) =>
      `{ extends: false, plugins: [compileClock(${options})], test: { name: '${name}', execArgv: ${options ? '[]' : `['--require', './${name}.cjs']`} } }`
    const projects = [project('missing', ''), project('zeros', ''), project('off', '{ excuseCpuWait: false }')]
    const run = await whileBusy(() => makeProject({ files, stock: true, test: `{ projects: [${projects}] }` }).run())
    const seen = run.tests.map(({ project: name, errors, meta }) => [
      name,
      /over the budget/.test(errors[0]?.message),
      'cpuWait' in meta.compileClock,
    ])
    expect(seen.toSorted()).toEqual([
      ['missing', true, false],
      ['off', true, true],
      ['zeros', true, false],
    ])
  })
})

// The real scheduler and this system's reader of CPU counts, once. The rules are in test/unit/cpu-wait.test.js.
import { availableParallelism } from 'node:os'
import { expect, test } from 'vitest'
import { expectVerdicts, makeProject } from '../support/cases.js'
import { underLoad } from '../support/load.js'

const SOURCE = `import { test } from 'vitest'
import { mustFail, OVER_BUDGET } from './support/cases.js'
import { sleep, spin } from './support/time.js'
import { besideWork } from './support/work.js'
test('works', { timeout: 450, meta: { runBudget: 450 } }, () => spin(250))
test('works too long', mustFail(OVER_BUDGET, { meta: { runBudget: 100 } }), () => spin(200))
test('sleeps', mustFail(OVER_BUDGET, { meta: { runBudget: 450 } }), () => besideWork(() => sleep(800)))`

test.runIf(process.platform === 'linux')(
  'on a busy machine work is excused and a sleep is not, and the reports say why',
  async () => {
    const options = { outputFile: { json: 'report.json', trace: 'trace.json' } }
    const project = makeProject({ files: { 'a.test.js': SOURCE }, options })
    const args = ['--reporter=verbose', '--reporter=junit', '--outputFile.junit=junit.xml']
    const { stdout } = expectVerdicts(await underLoad(3 * availableParallelism(), () => project.run(args)))
    expect(stdout).toMatch(/works .* budget \d+\/450ms +cpu wait \S+\n/)
    expect(stdout).toMatch(/Saved from a busy machine.*\n +waited \S+ of [^]*The machine was overloaded/)
    expect(project.json('report.json').files[0].tests[0].savedFromLoad).toBe(true)
    expect(project.json('trace.json').traceEvents.some(({ args: { cpuWait } }) => cpuWait > 0)).toBe(true)
    expect(project.read('junit.xml')).toMatch('compileClock.cpuWait')
  },
)

// Bun, Deno, Firefox and a pool of someone else's.
import { describe, expect, test } from 'vitest'
import { bun, deno, firefox, xvfbRun } from '../../fixtures/support/machine.js'
import { makeProject, runCases } from '../support/cases.js'
import { LINE } from '../support/project.js'

const env = { DENO_NO_UPDATE_CHECK: '1', DO_NOT_TRACK: '1' }
const PASSING = { 'a.test.js': "import { test } from 'vitest'\ntest('a', () => {})" }

describe.for([
  { name: 'Bun', runtime: [bun, '--bun'] },
  { name: 'Deno', runtime: [deno, 'run', '-A'] },
])('on $name', ({ name, runtime }) => {
  if (LINE === 4 && name === 'Deno') {
    test.runIf(runtime[0])('tests run, and a warning says that timeouts do not pause', async () => {
      const run = await makeProject({ files: PASSING, runtime }).run([], env)
      expect([run.code, run.output]).toEqual([0, expect.stringMatching(/timeouts do not pause here, as Deno/)])
    })
  } else {
    test.runIf(runtime[0])('all works but background spans, which get one warning', async () => {
      const { output } = await runCases(['basics', 'no-meter'], {
        runtime,
        env,
        files: { 'setup.js': 'export default () => {}' },
        test: { globalSetup: 'setup.js' },
      })
      expect(output.match(/\w+ does not say when its thread is free/g)).toEqual([expect.stringContaining(name)])
    })
  }
})

if (LINE === 4) {
  test('a pool that drops execArgv is named', async () => {
    const head = `import { ForksPoolWorker } from 'vitest/node'
const pool = { name: 'own-pool', createPoolWorker: (options) => new ForksPoolWorker({ ...options, execArgv: [] }) }`
    const run = await makeProject({ files: PASSING, head, test: '{ pool }' }).run()
    expect([run.code, run.output]).toEqual([
      0,
      expect.stringMatching(/do not pause here, as the pool "own-pool" does not pass/),
    ])
  })
} else {
  test.runIf(firefox)('in Firefox, compiles are credited and run time is not', () =>
    runCases(['basics', 'firefox'], {
      runtime: [xvfbRun, '--auto-servernum', process.execPath],
      head: "import { firefoxConfig } from './support/firefox.js'",
      test: '{ browser: await firefoxConfig() }',
    }),
  )
}

// The first release, built from this repository's history, beside today's plugin.
import { execSync } from 'node:child_process'
import { build } from 'rolldown'
import { test } from 'vitest'
import { expectVerdicts, makeProject } from '../support/cases.js'
import { ROOT } from '../support/project.js'

test.for([
  ['after', []],
  ['before', ['--import', './node_modules/released/core.js']],
])('its /core, loaded %s the plugin, shares the clock', async ([, execArgv]) => {
  const files = { 'node_modules/released/package.json': '{ "type": "module" }' }
  const project = makeProject({ copy: ['cases/first-release.test.js'], files, test: { execArgv } })
  execSync('tar -x', { cwd: project.root, input: execSync('git archive fbabbc6 plugin', { cwd: ROOT }) })
  for (const entry of ['core', 'index']) {
    const output = { file: project.path(`node_modules/released/${entry}.js`) }
    await build({ input: project.path(`plugin/${entry}.ts`), external: ['vitest'], tsconfig: false, output })
  }
  expectVerdicts(await project.run())
})

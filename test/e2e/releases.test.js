// The entry points of earlier releases, as they were built, beside today's plugin.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { gunzipSync } from 'node:zlib'
import { describe, test } from 'vitest'
import { expectVerdicts, makeProject } from '../support/cases.js'
import { ROOT } from '../support/project.js'

describe.for(['fbabbc6', 'daf5242'])('the /core of %s', (release) => {
  test.for([
    ['after', []],
    ['before', ['--import', './node_modules/released/core.js']],
  ])('shares the clock when it is loaded %s the plugin', async ([, execArgv]) => {
    const files = { 'node_modules/released/package.json': '{ "type": "module" }' }
    const project = makeProject({ copy: ['cases/releases.test.js'], files, test: { execArgv } })
    for (const entry of ['core', 'index']) {
      const packed = readFileSync(join(ROOT, `fixtures/saved/${release}/${entry}.js.gz`))
      project.write({ [`node_modules/released/${entry}.js`]: gunzipSync(packed) })
    }
    expectVerdicts(await project.run())
  })
})

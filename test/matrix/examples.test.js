import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { hasGpu, makeProject } from '../support/cases.js'
import { exec, ROOT } from '../support/project.js'

const node = (script, env, args = []) => exec(process.execPath, [join(ROOT, 'fixtures', script), ...args], { env })

describe('the examples', () => {
  test("a listener times a JIT's passes", async () => {
    expect(await node('examples/jit-passes.js')).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^parse .*\nfold .*\nemit .*\nf\(7\) = 42/),
    })
  })

  test('Ajv is instrumented', async () => {
    expect(await makeProject({ copy: ['examples'] }).run(['ajv'])).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/schema +1×/),
    })
  })

  test.runIf(hasGpu)('a hidden compile is found and moved', async () => {
    expect(await makeProject({ copy: ['examples'] }).run(['hidden'])).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/backward +2×.*model\.js:\d+/),
    })
  })

  test.runIf(hasGpu)('a training loop prints its table and tree, and its process exits', async () => {
    const { code, stdout } = await node('examples/training-loop.js')
    expect(code).toBe(0)
    expect(stdout).toMatch(
      /w = 3\.000[^]*backward +\S+ ± +\S+ +(?!0\.000)\S+ +60\n[^]*│ epoch +100% .*\n│ ├─ backward /,
    )
  })
})

test.for([
  ...(hasGpu ? [['WebGPU', {}, ['--compiles-only']]] : []),
  ['WebAssembly', { CHROMIUM: 'none', VK_ICD_FILENAMES: 'none' }],
])('the demo times out without the plugin and passes with it, on %s', async ([workload, env, args]) => {
  const { code, stdout, stderr } = await node('demo/run.js', env, args)
  expect(stderr).toMatch('Test timed out in 1000ms')
  // Off Linux, Dawn finds an adapter whatever the Vulkan settings say.
  if (process.platform === 'linux') expect(stdout).toMatch(`${workload} compiles`)
  expect(stdout).toMatch(/× cold[^]*✓ cold .* compile \d/)
  if (!args) expect(stdout).toMatch(/× busy[^]*✓ busy[^]*Saved from a busy machine/)
  expect(code).toBe(0)
})

import { describe, expect, test } from 'vitest'
import { hasGpu, makeProject, NODE_AND_CHROMIUM, runCases } from '../support/cases.js'

describe.for(NODE_AND_CHROMIUM)('in $where', ({ browser }) => {
  const unchanged = browser ? ['eager', 'eager-webgl'] : ['eager']
  const settings = { browser, test: { testTimeout: 60_000 } }

  test.runIf(hasGpu)('the cases that eager must not change hold on stock Vitest', () =>
    runCases(unchanged, { ...settings, stock: true }),
  )

  test.runIf(hasGpu)('with no option set, first draws are primed and change no result', () =>
    runCases([...unchanged, 'lazy'], { ...settings, args: ['-t', '^(?!a Wasm)'], filtered: true }),
  )

  test.runIf(hasGpu)('with eager: false, a timeout points to the first use', async () => {
    const source = `import { test } from 'vitest'
import { getDevice, lapsFor, render, renderDescriptor, renderShader } from './support/webgpu.js'
const device = await getDevice()
const build = () => device.createRenderPipeline(renderDescriptor(device, renderShader(1)))
const known = build()
const laps = await lapsFor(1500, (count) => render(device, known, count)())
test('draws', { timeout: 500 }, () => render(device, build(), laps)())`
    const run = await makeProject({ browser, files: { 'a.test.js': source }, options: { eager: false } }).run()
    expect(run.test('draws').errors[0].message).toMatch(/first use.*eager: true/)
  })

  test.runIf(hasGpu)('eager credits lazy compiles, changes no result and excuses no kernel', () =>
    runCases([...unchanged, 'lazy', 'kernels'], {
      ...settings,
      options: { eager: true },
    }),
  )
})

test.runIf(hasGpu)('installSources({ eager }) primes WebGPU under a plugin that does not', () => {
  const files = {
    'setup.js': "import { installSources } from 'vitest-compile-clock/core'\ninstallSources({ eager: true })",
  }
  const config = { testTimeout: 60_000, setupFiles: ['setup.js'] }
  return runCases(['lazy'], {
    files,
    options: { eager: false },
    test: config,
    args: ['-t', 'first draw'],
    filtered: true,
  })
})

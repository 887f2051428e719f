import { describe, expect, test } from 'vitest'
import { hasGpu, makeProject, NODE_AND_CHROMIUM, runCases } from '../support/cases.js'

describe.for(NODE_AND_CHROMIUM)('in $where', ({ browser }) => {
  const unchanged = browser ? ['eager', 'eager-webgl'] : ['eager']
  const settings = { browser, test: { testTimeout: 60_000 } }

  test.runIf(hasGpu)('the cases that eager must not change hold on stock Vitest', () =>
    runCases(unchanged, { ...settings, stock: true }),
  )

  test.runIf(hasGpu)('installSources({ eager }) primes WebGPU under a plugin that does not', () => {
    const files = {
      'setup.js': "import { installSources } from 'vitest-compile-clock/core'\ninstallSources({ eager: true })",
    }
    const config = { ...settings.test, setupFiles: ['setup.js'] }
    return runCases(['lazy'], {
      browser,
      files,
      options: { eager: false },
      test: config,
      args: ['-t', 'first draw'],
      filtered: true,
    })
  })

  test.runIf(hasGpu)('with no option set, first draws are primed and change no result', () =>
    runCases([...unchanged, 'lazy'], { ...settings, args: ['-t', '^(?!a Wasm)'], filtered: true }),
  )

  test.runIf(hasGpu)('with eager: false, a timeout points to the first use', async () => {
    const source = `import { test } from 'vitest'
import { hang } from './support/time.js'
import { getDevice, render, renderDescriptor, renderShader } from './support/webgpu.js'
const device = await getDevice()
test('hangs', { timeout: 500 }, () => render(device, device.createRenderPipeline(renderDescriptor(device, renderShader(1))))().then(hang))`
    const run = await makeProject({ browser, files: { 'a.test.js': source }, options: { eager: false } }).run()
    expect(run.test('hangs').errors[0].message).toMatch(/first use.*eager: true/)
  })

  test.runIf(hasGpu)('eager credits lazy compiles, changes no result and excuses no kernel', () =>
    runCases([...unchanged, 'lazy', 'kernels', ...(browser ? ['draws'] : [])], {
      ...settings,
      options: { eager: true },
    }),
  )
})

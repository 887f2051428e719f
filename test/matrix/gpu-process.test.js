// What is particular to a browser, whose GPU work is done in one process for all its pages.
import { describe, expect, test } from 'vitest'
import { expectVerdicts, hasGpu, makeProject, runCases, SIGNALS } from '../support/cases.js'

/** Asking about CPU wait blocks the page. That is no work of the test's, so it must not interrupt a wait for the GPU. */
const SLOW_ASKING = `{ name: 'slow-asking', transformIndexHtml: () => [{ tag: 'script', children: \`{
  const { open } = XMLHttpRequest.prototype
  XMLHttpRequest.prototype.open = function (...args) {
    for (const end = Date.now() + 200; args[1].includes('cpuCounts') && Date.now() < end; );
    return open.apply(this, args)
  }
}\` }] }`

const NO_WEBGL = `{ name: 'no-webgl', transformIndexHtml: () => [{ tag: 'script', children: \`{
  const { getContext } = OffscreenCanvas.prototype
  OffscreenCanvas.prototype.getContext = function (type, options) { return type === 'webgl' ? null : getContext.call(this, type, options) }
}\` }] }`

const FIRST_FENCE = `import { expect, test } from 'vitest'
import { recordCompiles } from 'vitest-compile-clock/core'
import { computeShader, getDevice, occupyGpuProcess } from './support/webgpu.js'
const device = await getDevice()
test.for([['first', 25], ['second', 0]])('%s', { timeout: 60_000 }, async ([, hidden]) => {
  // The plugin gives its own context up for this one, and has to make another.
  new OffscreenCanvas(1, 1).getContext('webgl').getExtension('WEBGL_lose_context').loseContext()
  occupyGpuProcess(device)
  const { compile, run, spans } = await recordCompiles(() => device.createShaderModule({ code: computeShader(1) }))
  expect(compile - (spans[0].end - spans[0].start)).toBeCloseTo(hidden, 0)
  expect(run).toBeGreaterThan(25)
})`

const BLOCKING_SWEEP = `import { test } from 'vitest'
import { blockingRead, computeDescriptor, computeShader, getDevice } from './support/webgpu.js'
const device = await getDevice()
const read = blockingRead(device)
test('sweep', () => {
  for (let i = 0; i < 12; i++) device.createComputePipeline(computeDescriptor(device, computeShader(1))), read()
})`

describe.runIf(hasGpu)('in Chromium', () => {
  test('compiles are credited to a test that never yields, and kernels are not', () =>
    runCases(['blocking'], { browser: true }))

  test("a page's first fence is set up off the clock, which hides at most 25 ms of the test's work, once", async () => {
    expectVerdicts(await makeProject({ browser: true, files: { 'a.test.js': FIRST_FENCE } }).run())
  })

  test("another page's compile pauses a page that waits for the GPU, and no other", () =>
    runCases([], {
      browser: true,
      copy: ['cases/neighbours'],
      plugins: `${SIGNALS}, ${SLOW_ASKING}`,
      args: ['--fileParallelism', '--maxWorkers=2'],
    }))

  test('where the fence has to be async, a compile is credited, and a kernel or busy JS beside it is not', () =>
    runCases(['async-fence'], { browser: true, plugins: NO_WEBGL }))

  test('with no WebGL for the fence, less is credited, and the summary says so', async () => {
    const project = makeProject({
      browser: true,
      plugins: NO_WEBGL,
      files: { 'a.test.js': BLOCKING_SWEEP },
    })
    const run = await project.run()
    expect(run.code, run.output).toBe(0)
    expect(run.stdout).toMatch(/was credited to 12 webgpu compiles, so their time may be unseen. Set `eager: true`/)
  })
})

// A failure says where the time went.
import { expect, test } from 'vitest'
import { hasGpu, runCases } from '../support/cases.js'

const NEVER = "{ name: 'never', configureServer: (server) => void server.middlewares.use('/never', () => {}) }"
const onGpu = hasGpu ? ['gpu-wait'] : []

test('in Node', async () => {
  const { stdout } = await runCases(['why', 'why-node', ...onGpu])
  expect(stdout.match(/was compile time.* A limit that the test checks by itself/g)).toHaveLength(1)
})

test.runIf(hasGpu)('in a page', () => runCases(['why', 'why-page', ...onGpu], { browser: true, plugins: NEVER }))

test('and the profiler takes nothing from coverage or a debugger', async () => {
  const config = {
    execArgv: ['--inspect=127.0.0.1:0'],
    coverage: { enabled: true, reportOnFailure: true, reporter: ['text'] },
  }
  const { stdout } = await runCases(['why'], { test: config, args: ['-t', 'a loop|quick'], filtered: true })
  expect(stdout).toMatch(/work\.js +\| +[1-9]/)
})

// A failure says where the time went. A run has a limited time for snapshots, so these cases have runs of their own.
import { expect, test } from 'vitest'
import { expectVerdicts, makeProject, runCases } from '../support/cases.js'

test('a failure names its cause', () => runCases(['why']))

test('and what is pending in Node', async () => {
  const { stdout } = await runCases(['why-node'])
  expect(stdout.match(/was compile time.* A limit that the test checks by itself/g)).toHaveLength(1)
})

test('a promise that nothing holds gets its line in a retry and in the next run, and DEBUG gives the numbers', async () => {
  const source = `import { test } from 'vitest'
test('forgets secret', { timeout: 100, retry: process.env.DEBUG ? 1 : 0 }, async () => {
  if (!process.env.MENDED) await new Promise(() => {})
})`
  const project = makeProject({ files: { 'a.test.js': source }, vite: { cacheDir: 'cache' } })
  const messagesOf = ({ tests }) => tests[0].errors.map(({ message }) => message)
  const [first, withLine] = [/never settle. A retry, or the next run, will give/, /waiting at:\n +a.test.js:3/].map(
    (pattern) => expect.stringMatching(pattern),
  )
  const debugged = await project.run([], { DEBUG: 'compile-clock' })
  expect(messagesOf(debugged)).toEqual([first, withLine])
  const lines = debugged.output.match(/\[compile-clock\] debug: .*/g).join('\n')
  expect(lines).toMatch(/patched instantiate, for WebAssembly's compiles[^]*a timeout was reached {"wall":\d/)
  expect(lines).not.toMatch('secret')
  expect(messagesOf(await project.run())).toEqual([withLine])
  expectVerdicts(await project.run([], { MENDED: '1' }))
  expect(project.list('cache').filter((path) => /compile-clock-hangs./.test(path))).toEqual([])
})

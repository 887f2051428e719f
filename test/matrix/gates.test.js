import { expect, test } from 'vitest'
import { hasGpu, makeProject, NODE_AND_CHROMIUM, runCases } from '../support/cases.js'

test.runIf(hasGpu)('failOnRecompile, compileBudget and ignore hold in a page too', async () => {
  // Every project's folder has "project-" in its name, which lies above the root and must match nothing.
  const options = { failOnRecompile: true, compileBudget: 300, ignore: ['noisy', 'modules/vendored', 'project-'] }
  const { stdout } = await runCases(['gates'], { browser: true, options, copy: ['cases/modules'] })
  expect(stdout).toMatch(/states none.* compile budget \d+\/300ms/)
})

test("budgets: 'warn' reports time budgets and fails only the rest, and the environment overrides it", async () => {
  const source = `import { expect, test } from 'vitest'
import { expectWithin } from 'vitest-compile-clock'
import { blockingCompile } from './support/cases.js'
import { hang, spin } from './support/time.js'
test('body', { meta: { runBudget: 1 } }, () => spin(30))
test('function', () => expectWithin(1, () => spin(30)))
test('compile', { meta: { compileBudget: 1 } }, () => blockingCompile(30))
test('count', () => expect(() => blockingCompile(1)).not.toCompile())
test('hang', { timeout: 50 }, hang)`
  const project = makeProject({ files: { 'a.test.js': source }, options: { budgets: 'warn' } })
  const failed = ({ tests }) => tests.filter(({ state }) => state === 'failed').map(({ name }) => name)
  const run = await project.run()
  expect(failed(run)).toEqual(['count', 'hang'])
  expect(run.stderr).toMatch(/not enforced:\n.*body: Run time.*\n.*function: Run time.*\n.*compile: Compile time/)
  expect(failed(await project.run([], { COMPILE_CLOCK_BUDGETS: 'enforce' }))).toHaveLength(5)
  expect((await project.run([], { COMPILE_CLOCK_BUDGETS: 'off' })).stderr).toMatch('COMPILE_CLOCK_BUDGETS must be')
})

test.runIf(hasGpu).for(NODE_AND_CHROMIUM)(
  "in $where, shaders under one label are told apart, with the test's line and their text",
  async ({ browser }) => {
    const source = `import { test } from 'vitest'
import { build, link } from './library.js'
test('first', () => build(1))
test('second', () => build(2))
test.runIf(globalThis.document)('WebGL', link)`
    const library = `import { computeDescriptor, computeShader, getDevice } from './support/webgpu.js'
const device = await getDevice()
export const build = (size) => device.createComputePipeline(computeDescriptor(device, '// size ' + size + '\\n' + computeShader(1), 'main'))
export function link() {
  const gl = new OffscreenCanvas(1, 1).getContext('webgl')
  const program = gl.createProgram()
  for (const type of [gl.VERTEX_SHADER, gl.FRAGMENT_SHADER]) {
    const shader = gl.createShader(type)
    gl.shaderSource(shader, 'void main() {} // ' + 'x'.repeat(60_000))
    gl.compileShader(shader)
    gl.attachShader(program, shader)
  }
  gl.linkProgram(program)
}`
    const options = { keepSources: true, outputFile: { json: 'report.json' }, reporter: { top: 20 } }
    const project = makeProject({ browser, options, files: { 'a.test.js': source, 'library.js': library } })
    const { stdout } = await project.run()
    expect(new Set(stdout.match(/main #\w{6}(?= +1× +\S+ +library.js:3\n)/g)).size).toBe(2)
    expect(stdout.match(/(?<=from a.test.js:)[34]/g).toSorted()).toEqual(['3', '4'])
    const [{ tests, sources }] = project.json('report.json').files
    const texts = tests.flatMap(({ spans }) =>
      spans.filter(({ counted }) => counted).map((span) => sources[span.fingerprint]),
    )
    expect(texts.map((text) => text.slice(0, 9))).toEqual(['// size 1', '// size 2', ...(browser ? ['void main'] : [])])
    expect(Math.max(...texts.map(({ length }) => length))).toBeLessThanOrEqual(50_001)
  },
)

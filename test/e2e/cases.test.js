// The cases of fixtures/cases, many to a run. Each must pass, unless its meta says how it must fail.
import { symlinkSync } from 'node:fs'
import { expect, test } from 'vitest'
import { expectVerdicts, hasGpu, makeProject, NEVER_ANSWERS, SLOW_TRANSFORM } from '../support/cases.js'
import { LIBRARY, PACKAGES } from '../support/packages.js'

const ANYWHERE = ['timeouts', 'hooks', 'budgets', 'concurrent', 'assertions', 'attempts', 'wasm', 'transform']
const filesOf = (...names) => names.flat().map((name) => `cases/${name}.test.js`)
const SETTINGS = {
  copy: ['cases'],
  plugins: `${SLOW_TRANSFORM}, ${NEVER_ANSWERS}`,
  files: { ...LIBRARY, ...PACKAGES, 'tsconfig.json': '{ "compilerOptions": { "experimentalDecorators": true } }' },
}
const TYPED = ['cases/sites.test.ts']
const tags = [{ name: 'quick', meta: { runBudget: 10 } }]

function expectCommonFindings({ output, tests }) {
  expect(output).toMatch(/The span "forgotten" \(cases\/timeouts\.test\.js:\d+:\d+\) was still open/)
  const breaches = tests.flatMap(({ errors }) => errors).filter(({ message }) => /is over the/.test(message))
  expect(breaches.filter(({ frames }) => !/cases\/\w+\.test\.js$/.test(frames[0]?.file))).toEqual([])
  // Vitest's own duration is the witness that the plugin times a test for as long as it runs.
  const { duration, meta } = tests.find(({ name }) => name === 'given as a number')
  expect(Math.round(meta.compileClock.wall / duration)).toBe(1)
}

test('in Node: every pool, jsdom, Dawn, and the options that change a verdict', async () => {
  const inherit = (name, include, config) => ({ extends: true, test: { name, include, ...config } })
  const projects = [
    inherit('forks', [...filesOf(ANYWHERE, 'imports', hasGpu ? 'webgpu' : []), ...TYPED]),
    ...['threads', 'vmThreads', 'vmForks'].map((pool) => inherit(pool, filesOf('basics'), { pool })),
    inherit('jsdom', filesOf('waits'), { environment: 'jsdom' }),
  ].map((project) => JSON.stringify(project))
  // Every project's folder has "project-" in its name, which lies above the root and must match nothing.
  const gates = { failOnRecompile: true, compileBudget: 300, ignore: ['noisy', 'modules/vendored', 'project-'] }
  for (const [name, options] of [
    ['gates', gates],
    ['v8', { sources: { js: true } }],
  ]) {
    const config = JSON.stringify({ name, include: filesOf(name) })
    projects.push(`{ extends: false, plugins: [compileClock(${JSON.stringify(options)})], test: ${config} }`)
  }
  const config = `{ maxWorkers: 3, tags: ${JSON.stringify(tags)}, projects: [${projects}] }`
  const project = makeProject({ ...SETTINGS, vite: { oxc: { target: 'es2022' } }, test: config })
  symlinkSync(project.path('linked'), project.path('node_modules/linked'), 'junction')
  const run = expectVerdicts(await project.run())
  expectCommonFindings(run)
  expect(new Set(run.tests.map(({ project: name }) => name)).size).toBe(projects.length)
  expect(run.stdout).toMatch(/states none.* compile budget \d+\/300ms/)
})

test.runIf(hasGpu)('in Chromium: the same, and actions and WebGL', async () => {
  const run = expectVerdicts(
    await makeProject({
      ...SETTINGS,
      browser: ['--enable-angle-features=enableParallelCompileAndLink'],
      vite: { oxc: { target: 'es2022' }, optimizeDeps: { include: ['some-library', '@testing-library/dom'] } },
      test: { maxWorkers: 4, tags, include: [...filesOf(ANYWHERE, 'actions', 'waits', 'webgl'), ...TYPED] },
    }).run([], { CI: '1' }),
  )
  expectCommonFindings(run)
  expect(run.output).toMatch(/GPU: .*swiftshader/i)
  expect(run.output).not.toMatch('Cannot tell which page')
})

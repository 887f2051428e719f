import { existsSync, rmSync } from 'node:fs'
import { expect, test, vi } from 'vitest'
import { fails, FILE, guarded, recorded, withFault } from '../support/baseline.js'
import { configText } from '../support/project.js'
import { watch } from '../support/watch.js'

test('files that share a worker are recorded as they run alone', async () => {
  const source = (name) => `import { declareTests } from './kernels.js'\ndeclareTests('${name}', { shares: 'all' })`
  const files = { 'baseline/blur.test.js': source('blur'), 'baseline/sharpen.test.js': source('sharpen') }
  const project = guarded({ files, test: { isolate: false, fileParallelism: false } })
  const update = await project.run(['--update'])
  expect(update.files.map(({ meta }) => meta.compileClock.byKind.custom?.count ?? 0).toSorted()).toEqual([0, 2])
  expect(Object.values(project.json(FILE).files)).toMatchObject([{ compiles: 2 }, { compiles: 2 }])
})

test('a slowdown that does not show again passes, and its second run touches no result, snapshot or report', async () => {
  const source = (extra) => `import { appendFileSync, existsSync } from 'node:fs'
import { expect, test } from 'vitest'
import { sleep } from './support/time.js'
const isSecond = existsSync('runs')
test('slow once', async () => {
  appendFileSync('runs', 'x')
  if (process.env.SLOW && !isSecond) await sleep(1500)
})
${extra}`
  const coverage = { enabled: true, reporter: ['json-summary'] }
  const options = { outputFile: { json: 'report.json' } }
  const project = await recorded({ copy: [], files: { 'a.test.js': source('') }, options, test: { coverage } })
  rmSync(project.path('runs'))
  project.write({
    'a.test.js': source(`test('snapshot', () => expect(1).toMatchInlineSnapshot())
test('fails the second time', () => { if (isSecond) { console.log('LEAKED log'); Promise.reject(new Error('LEAKED error')); expect(2).toMatchInlineSnapshot() } })`),
  })
  const run = await project.run(['--bail=1'], { SLOW: '1', CI: '' })
  expect([run.code, project.read('runs')], run.output).toEqual([0, 'xx'])
  expect(run.output).not.toMatch('LEAKED')
  expect(run.stderr).toMatch(/not in the baseline yet.*\n +- a.test.js > snapshot/)
  expect(project.read('a.test.js').match(/Snapshot\(.*?\)/g)).toEqual(['Snapshot(`1`)', 'Snapshot()'])
  expect(project.json('report.json').files[0].tests[0].timing.run).toBeGreaterThan(1400)
})

test('an update keeps what did not run or load, drops what was deleted, and covers each project', async () => {
  const projects = ['one', 'two'].map((name) => ({ extends: true, test: { name } }))
  const project = await recorded({ test: { projects } })
  const counts = () => Object.entries(project.json(FILE).files).map(([id, { compiles }]) => `${id} ${compiles}`)
  project.write({ 'baseline/sharpen.test.js': 'throw new Error("does not load")' })
  await withFault(project, 'blur cache', ['--update', '--project=one'])
  expect(counts()).toEqual([
    '|one| baseline/blur.test.js 3',
    '|one| baseline/sharpen.test.js 2',
    '|two| baseline/blur.test.js 2',
    '|two| baseline/sharpen.test.js 2',
  ])
  rmSync(project.path('baseline/sharpen.test.js'))
  await project.run(['--update'])
  expect(counts()).toEqual(['|one| baseline/blur.test.js 2', '|two| baseline/blur.test.js 2'])
})

test('a missing or unreadable one is an error, and no failed or interrupted update loses an entry', async () => {
  const project = guarded()
  expect(await project.run()).toMatchObject(fails(/There is no baseline at .*vitest run --update/))
  expect(existsSync(project.path(FILE))).toBe(false)
  await project.run(['--update'])
  const text = project.read(FILE)

  // The run ends in good order, after a file whose count would be rewritten.
  project.write({
    'cancel.js':
      "export default class { onInit(vitest) { this.vitest = vitest } onTestModuleEnd() { this.vitest.cancelCurrentRun('keyboard-input') } onTestRunEnd(_, __, reason) { console.log(reason) } }",
  })
  const interrupted = await withFault(project, 'blur cache', ['blur', '--update', '--reporter=./cancel.js'])
  expect([interrupted.stdout, project.read(FILE)]).toEqual([expect.stringMatching('interrupted'), text])

  project.write({ [FILE]: `<<<<<<< HEAD\n${text}` })
  expect(await project.run(['blur', '--update'])).toMatchObject(fails(/Cannot read the baseline.*merge conflict/))
  expect(project.read(FILE)).toBe(`<<<<<<< HEAD\n${text}`)
})

test("further runs are not in Vitest's own figures", async () => {
  const reporter =
    'export default class { onInit(vitest) { this.state = vitest.state } onTestRunEnd(files) { console.log(`${this.state.workersSpawned ?? files.length} for ${files.length}`) } }'
  const project = guarded({ options: { baseline: true } })
  project.write({ 'figures.js': reporter })
  const { stdout, stderr } = await project.run(['--update', '--reporter=./figures.js'])
  expect([stdout, stderr]).toEqual([expect.stringMatching(/^(\d+) for \1$/m), expect.stringMatching('Measuring')])
})

test('each shard measures its suspects again, and the merge gives their verdict', async () => {
  const project = await recorded()
  const shard = (number, env) =>
    project.vitest(['run', `--shard=${number}/2`, '--reporter=blob', `--outputFile.blob=blobs/${number}.json`], env)
  const merge = () => project.vitest(['run', '--merge-reports=blobs'])
  const slow = { VITE_FAULT: 'blur large' }
  expect([(await shard(1, slow)).code, (await shard(2, slow)).code].toSorted()).toEqual([0, 1])
  expect(await merge()).toMatchObject(fails(/blur large: run time grew .* mostly busy in:/))
  expect((await project.vitest(['run', '--merge-reports=blobs'], { COMPILE_CLOCK_BASELINE: 'off' })).code).toBe(0)

  const config = project.read('vitest.config.js')
  project.write({ 'vitest.config.js': configText() })
  await shard(1)
  project.write({ 'vitest.config.js': config })
  expect(await merge()).toMatchObject(fails(/blobs were made without the option baseline/))
})

test('what a test compiles before it skips itself is recorded, as another may come to pay for it', async () => {
  const source = `import { test } from 'vitest'
import { compile } from 'vitest-compile-clock/core'
let kernel
const build = () => (kernel ??= compile('kernel', () => 1))
test('first', ({ skip }) => skip(build() === 1))
test('second', build)`
  const project = await recorded({ copy: [], files: { 'a.test.js': source } })
  expect((await project.run(['-t', 'second'])).code).toBe(0)
})

test("under budgets: 'warn' it reports and fails nothing", async () => {
  const project = await recorded({ options: { budgets: 'warn' } })
  expect(await withFault(project, 'blur cache')).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/exceeded, and is not enforced:\n.*compiles grew/),
  })
})

test('in watch mode a breach fails the run, and only the u key accepts it', async () => {
  const project = await recorded()
  const text = project.read(FILE)
  const runs = watch(project)
  const printed = (pattern) => vi.waitFor(() => expect(runs.result.output).toMatch(pattern), 60_000)
  await runs(1)
  const source = project.read('baseline/kernels.js')
  project.write({ 'baseline/kernels.js': source.replace('import.meta.env.VITE_FAULT', "'blur cache'") })
  await printed(/compiles grew from 2 to 3[^]*Tests failed. Watching/)
  expect(project.read(FILE)).toBe(text)
  runs.press('u')
  await printed(/The update loosened these limits/)
  expect(project.json(FILE).files['baseline/blur.test.js'].compiles).toBe(3)
})

test("a breach fails JUnit's and Vitest's own JSON report", async () => {
  const project = await recorded()
  await withFault(project, 'blur cache', [
    '--reporter=junit',
    '--reporter=json',
    '--outputFile.junit=junit.xml',
    '--outputFile.json=vitest.json',
  ])
  expect(project.read('junit.xml')).toMatch(/failures="1"[^]*<failure[^]*compiles grew from 2 to 3/)
  expect(project.json('vitest.json').success).toBe(false)
})

test('COMPILE_CLOCK_BASELINE keeps it apart from the snapshots, and an update says what it did', async () => {
  const source = "import { expect, test } from 'vitest'\ntest('a', () => expect(1).toMatchInlineSnapshot(`2`))"
  const project = guarded({ files: { 'snapshot.test.js': source } })
  const run = (mode, args, fault) => project.run(args, { COMPILE_CLOCK_BASELINE: mode, VITE_FAULT: fault })
  expect((await run('update', [])).stderr).toMatch(/The baseline was recorded in \S+: 6 tests in 2 files/)
  expect(project.read('snapshot.test.js')).toBe(source)
  const text = project.read(FILE)

  expect(await run('check', ['--update'], 'blur cache')).toMatchObject(
    fails(/accept it with: COMPILE_CLOCK_BASELINE=update/),
  )
  expect(await run('off', ['blur', '--update'], 'blur cache')).toMatchObject({
    code: 0,
    stderr: expect.stringMatching('neither checked nor written'),
  })
  expect([project.read(FILE), project.read('snapshot.test.js')]).toEqual([text, source.replace('`2`', '`1`')])
  expect((await run('', ['blur', '--update'], 'blur cache')).stderr).toMatch(
    /loosened these limits:\n +- baseline\/blur.test.js: compiles grew from 2 to 3/,
  )
  expect(await run('yes', [])).toMatchObject(fails(/COMPILE_CLOCK_BASELINE must be one of update, check, off/))
})

test('a time is the median of three runs, with no shader cache on disk, and a slower hook fails its file', async () => {
  const source = `import { appendFileSync, readFileSync } from 'node:fs'
import { beforeAll, test } from 'vitest'
import { sleep } from './support/time.js'
appendFileSync('runs', process.env.MESA_SHADER_CACHE_DISABLE ? 'cold ' : 'first ')
beforeAll(() => sleep(process.env.SLOW ? 900 : 0))
test('slow at first', () => sleep(readFileSync('runs', 'utf8') === 'first ' ? 1500 : 50))`
  const project = guarded({ copy: [], files: { 'a.test.js': source }, options: { baseline: { minMs: 250 } } })
  await project.run(['--update'], { MESA_SHADER_CACHE_DISABLE: undefined })
  expect(project.read('runs')).toBe('first cold cold ')
  expect(project.json(FILE).files['a.test.js'].tests['slow at first']).toBeLessThan(400)
  expect(await project.run([], { SLOW: '1' })).toMatchObject(
    fails(/a.test.js: run time grew from \S+ to \S+, mostly idle/),
  )
})

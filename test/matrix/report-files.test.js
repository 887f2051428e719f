import { execFileSync } from 'node:child_process'
import { cpSync, lstatSync, readdirSync, readFileSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { makeProject, NODE_AND_CHROMIUM } from '../support/cases.js'
import { LINE, ROOT, start } from '../support/project.js'
import { checkTrace } from '../support/trace-format.js'

const SETTINGS = {
  copy: ['reports'],
  options: { outputFile: { json: 'out/deep/report.json', trace: 'out/trace.json' } },
}
const outputs = (project) => ({ report: project.json('out/deep/report.json'), trace: project.json('out/trace.json') })
const total = (items, key) => items.reduce((sum, item) => sum + Number(item[key]), 0)

describe.for(NODE_AND_CHROMIUM)('in $where', ({ browser }) => {
  test('the JSON report and the trace hold every test and span', async () => {
    const project = makeProject({ ...SETTINGS, browser })
    const run = await project.run(['--no-file-parallelism'])
    const { report, trace } = outputs(project)
    const [blur, odd] = report.files
    const [saved, twice, , plain, skipped] = blur.tests

    expect(report).toMatchObject({
      version: 1,
      total: { count: 1010 },
      files: [{ file: 'reports/blur.test.js', state: 'failed' }, { state: 'passed' }],
    })
    expect(saved).toMatchObject({ timing: run.test('saved').meta.compileClock, savedFromTimeout: 400, omitted: [] })
    expect(saved.spans).toMatchObject([
      { kind: 'jit', label: 'heavy', counted: true, site: { file: 'reports/blur.test.js', line: 5 } },
    ])
    expect([blur.id, blur.tests[5].id]).toEqual(
      ['reports/blur.test.js', 'reports/blur.test.js > suite > over budget'].map((id) =>
        browser ? `|chromium| ${id}` : id,
      ),
    )
    expect(twice.spans.map(({ recompile }) => recompile)).toEqual([undefined, true])
    expect([plain.timing.count, skipped.state, skipped.timing]).toEqual([0, 'skipped', undefined])
    expect([blur.suites[0].spans[0].label, odd.spans[0].label]).toEqual(['in a hook', 'on import'])
    expect(odd.tests[1].spans[0].label).toBe('\u001b[31m"<&>\n::error::\u009b')
    expect(project.read('out/deep/report.json').trim()).not.toMatch(/\p{Cc}/u)

    const { spans, omitted, timing } = odd.tests[2]
    expect([spans.length, total(omitted, 'count'), timing.count]).toEqual([200, 800, 1000])
    expect(total([...spans, ...omitted], 'ms')).toBeCloseTo(timing.compile, 0)

    const slices = checkTrace(trace)
    const named = (name) => slices.filter((slice) => slice.name === name)
    const [[heavy], [around]] = [named('heavy'), named('saved')]
    expect([heavy.ts >= around.ts, heavy.ts + heavy.dur <= around.ts + around.dur + 2, heavy.pid]).toEqual([
      true,
      true,
      around.pid,
    ])
    expect(named('async')).toHaveLength(3)
    // The files ran one after the other, so on one time axis they do not overlap.
    const [first, second] = slices.filter(({ cat }) => cat === 'file').toSorted((a, b) => a.ts - b.ts)
    expect([second.pid !== first.pid, second.ts > first.ts + first.dur - 20_000]).toEqual([true, true])
    expect(readdirSync(project.path('out'), { recursive: true })).toHaveLength(3)
  })
})

test('two shards, merged, give what the shards had and what one run gives', async () => {
  const project = makeProject({ ...SETTINGS, options: { ...SETTINGS.options, reporter: { top: 10 } } })
  const whole = { ...(await project.vitest(['run', '--reporter=verbose'])), ...outputs(project) }
  const shardFiles = []
  for (const shard of [1, 2]) {
    await project.vitest(['run', `--shard=${shard}/2`, '--reporter=blob', `--outputFile.blob=blobs/${shard}.json`])
    shardFiles.push(...outputs(project).report.files)
  }
  const merged = {
    ...(await project.vitest(['run', '--merge-reports=blobs', '--reporter=verbose'])),
    ...outputs(project),
  }

  expect(merged.report.files).toEqual(shardFiles.toSorted((a, b) => a.file.localeCompare(b.file)))
  // Which tests waited for a CPU, or were the slowest, differs from run to run.
  const withoutTimes = (line) => line.replace(/cpu wait.*|[\d.]+(ms|s|%|\/)|[█░ ]/g, '').replace(/.*….*/, 'cut')
  const shape = ({ stdout, trace }) => ({
    columns: stdout
      .split('\n')
      .filter((line) => /^ [✓×].* run \d/.test(line))
      .map(withoutTimes)
      .toSorted(),
    summary: /Tests by compile time[^]*?(?= Slowest| Saved from a busy)/
      .exec(stdout)[0]
      .split('\n')
      .map(withoutTimes)
      .toSorted(),
    slices: checkTrace(trace)
      .map(({ name }) => name)
      .toSorted(),
  })
  expect(shape(whole).columns).toHaveLength(7)
  expect(shape(merged)).toEqual(shape(whole))
})

test('a path that cannot be written is an error, and loses no result', async () => {
  const options = { outputFile: { json: 'package.json/report.json', trace: 'trace.json' } }
  const project = makeProject({ copy: ['reports'], options })
  const run = await project.run(['odd'])
  expect(run).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/Cannot write .*report\.json: .*Set outputFile\.json/),
  })
  expect(run.tests.map(({ state }) => state)).toEqual(['passed', 'passed', 'passed'])
  expect(project.json('trace.json').traceEvents).not.toEqual([])
})

test('a link and a pipe are written through', async () => {
  const options = { outputFile: { json: 'link.json', trace: 'pipe' } }
  const project = makeProject({ copy: ['reports'], options, files: { 'real.json': 'old' } })
  symlinkSync('real.json', project.path('link.json'))
  execFileSync('mkfifo', [project.path('pipe')])
  const reader = start('cat', [project.path('pipe')])
  await project.run(['odd'])
  const kinds = [lstatSync(project.path('link.json')).isSymbolicLink(), lstatSync(project.path('pipe')).isFIFO()]
  if (!kinds[1]) reader.child.kill()
  expect([...kinds, project.json('real.json').version]).toEqual([true, true, 1])
  expect(JSON.parse((await reader.done).stdout).traceEvents).not.toEqual([])
})

test('timings of an unknown version are named, and the results are kept', async () => {
  const project = makeProject(SETTINGS)
  await project.vitest(['run', 'odd', '--reporter=blob', '--outputFile.blob=blobs/a.json'])
  project.write({
    'blobs/a.json': project
      .read('blobs/a.json')
      .replace(/"version":1,"startTime"(.*?)"starts"/, '"version":2,"startTime"$1"moved"'),
  })
  expect(await project.vitest(['run', '--merge-reports=blobs'])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('3 passed'),
    stderr: expect.stringMatching(/odd-names.test.js" have version 2, and this release reads version 1/),
  })
})

// What users stored must open, whole, in every later release. Never regenerate these files; add a folder.
test.for(readdirSync(join(ROOT, 'fixtures/saved')).filter((name) => name.startsWith('version-')))(
  'the blob saved as %s still gives the report saved with it',
  async (version) => {
    const saved = (name) => join(ROOT, 'fixtures/saved', version, `vitest-${LINE}.${name}.json`)
    const project = makeProject(SETTINGS)
    cpSync(saved('blob'), project.path('blobs/blob.json'))
    // Vitest merges only blobs of its own version.
    const { version: vitest } = JSON.parse(readFileSync(join(project.bin, '../package.json'), 'utf8'))
    project.write({
      'blobs/blob.json': project
        .read('blobs/blob.json')
        .replace(/"[45]\.\d+\.\d+"/, `"${vitest}"`)
        .replaceAll('<root>', project.root),
    })

    const { stdout } = await project.vitest(['run', '--merge-reports=blobs'])
    expect(stdout).toMatch(/Costliest compiles.*\n +heavy/)
    expect(outputs(project).report).toMatchObject(JSON.parse(readFileSync(saved('report'), 'utf8')))
  },
)

// How often the baseline fails a suite that has not changed, and how often it catches one that has.
import { rmSync } from 'node:fs'
import { underLoad } from '../support/load.js'
import { median, mustPass, printTable, workloadProject } from './tools.js'

const PLACES = [{ where: 'Node' }, { where: 'Chromium', browser: true, libraries: ['@jax-js/jax'] }]
const CHANGES = [
  { name: 'none, idle' },
  { name: 'none, 4 processes spinning', load: 4 },
  { name: 'a broken pipeline cache', fault: 'cache', what: 'recompiles' },
  { name: 'one test 3× slower', fault: 'test', what: 'run time', id: 'a long loop' },
  { name: 'one shader 3× slower to compile', fault: 'shader', what: 'compile time', id: 'large-shader' },
]
const COST = 'cost when nothing is suspect'

function suite(settings, baseline) {
  const options = { baseline, outputFile: { json: 'report.json' } }
  return workloadProject({ copy: ['workloads/gate'], options, test: { testTimeout: 60_000 }, ...settings })
}

async function record(project) {
  rmSync(project.path('compile-clock.baseline.json'), { force: true })
  mustPass(await project.run(['--update']))
}

async function countFailures(project, { load = 0, fault, what, id = '' }, runs) {
  const growths = []
  for (let run = 0; run < runs; run++) {
    // Whether a slowdown is caught depends on the noise in the recording as much as on that in the run.
    if (id) await record(project)
    const { tests, output } = await underLoad(load, () => project.run([], { VITE_FAULT: fault }))
    if (tests.length < 50 || tests.some(({ state }) => state !== 'passed')) {
      throw new Error(`A workload failed:\n${output}`)
    }
    const { grown } = project.json('report.json').baseline
    const change = grown.find((each) => !fault || (each.what === what && each.id.includes(id)))
    if (change) growths.push(change)
    if (change && !fault) console.error(change)
  }
  const size = id && growths.length ? `, at ${median(growths.map(({ from, to }) => to / from)).toFixed(1)}×` : ''
  return `${growths.length} of ${runs} failed${size}`
}

async function measureCost(guarded, plain, pairs) {
  async function time(project) {
    const start = performance.now()
    mustPass(await project.run())
    return performance.now() - start
  }
  await time(plain)
  const ratios = []
  while (ratios.length < pairs) {
    // Each goes first in every other pair.
    if (ratios.length % 2) ratios.push((await time(guarded)) / (await time(plain)))
    else ratios.push(1 / ((await time(plain)) / (await time(guarded))))
  }
  return `${median(ratios).toFixed(2)}× (${Math.min(...ratios).toFixed(2)}–${Math.max(...ratios).toFixed(2)})`
}

export async function measureGate({ lines, rounds, only }) {
  const line = lines.at(-1)
  const rows = []
  for (const { where, ...settings } of PLACES) {
    const [guarded, plain] = [true, false].map((baseline) => suite({ ...settings, line }, baseline))
    const isWanted = (name) => `${name}, ${where}`.includes(only)
    const add = (name, result) => console.error(rows[rows.push([name, where, result]) - 1].join(' | '))
    try {
      if (![COST, ...CHANGES.map(({ name }) => name)].some(isWanted)) continue
      await record(guarded)
      for (const change of CHANGES.filter(({ name }) => isWanted(name))) {
        add(change.name, await countFailures(guarded, change, 2 * rounds))
      }
      if (isWanted(COST)) add(COST, await measureCost(guarded, plain, 2 * rounds))
    } finally {
      for (const project of [guarded, plain]) project.remove()
    }
  }
  printTable(`The baseline, on Vitest ${line}`, ['change', 'where', 'result'], rows)
}

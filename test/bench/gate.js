// How often the baseline fails a suite that has not changed, and how often it catches one that has.
import { rmSync } from 'node:fs'
import { underLoad } from '../support/load.js'
import { median, mustPass, printTable, workloadProject } from './tools.js'

const PLACES = [{ where: 'Node' }, { where: 'Chromium', browser: true, libraries: ['@jax-js/jax'] }]
/** A slowdown is run with its own file alone. */
const SLOW_TEST = { file: 'loop', what: 'run time', id: 'a long loop' }
const CHANGES = [
  { name: 'none, idle' },
  { name: 'none, 6 processes spinning', load: 6 },
  { name: 'none, with tolerance 1.5', tolerance: 1.5 },
  { name: 'one test 3× slower, idle', fault: 'thrice', ...SLOW_TEST },
  { name: 'one test 3× slower, 6 processes spinning', fault: 'thrice', load: 6, ...SLOW_TEST },
  { name: 'one test 2× slower, with tolerance 1.5', fault: 'twice', tolerance: 1.5, ...SLOW_TEST },
  { name: 'a kernel 3× slower', fault: 'kernel', file: 'helpers', what: 'GPU wait', id: 'a kernel' },
  { name: 'a shader 3× slower to compile', fault: 'shader', file: 'large-shader', what: 'compile time', id: 'shader' },
  { name: 'a broken pipeline cache', fault: 'cache', file: 'elementwise', what: 'recompiles', id: 'elementwise' },
]
const COST = 'cost when nothing is suspect'
/** Whether a slowdown is caught depends on the noise in the recording too. */
const RUNS_FOR_A_RECORDING = 5

function suite(settings, baseline, laps) {
  const options = `{ baseline: ${baseline} && { tolerance: Number(process.env.TOLERANCE || 2) }, outputFile: { json: 'report.json' } }`
  const test = { testTimeout: 60_000, env: { VITE_LAPS: String(laps) } }
  return workloadProject({ copy: ['workloads/gate'], options, test, ...settings })
}

async function record(project, files = []) {
  rmSync(project.path('compile-clock.baseline.json'), { force: true })
  mustPass(await project.run([...files, '--update']))
}

async function countFailures(project, { load = 0, fault, tolerance, file, what, id = '' }, runs) {
  const files = file ? [file] : []
  const growths = []
  for (let run = 0; run < runs; run++) {
    if (file && run % RUNS_FOR_A_RECORDING === 0) await record(project, files)
    const { tests, output } = await underLoad(load, () =>
      project.run(files, { VITE_FAULT: fault, TOLERANCE: tolerance }),
    )
    if (!tests.length || tests.some(({ state }) => state !== 'passed')) throw new Error(`A workload failed:\n${output}`)
    const { grown } = project.json('report.json').baseline
    const change = grown.find((each) => !fault || (each.what === what && each.id.includes(id)))
    if (change) growths.push(change)
    if (change && !fault) console.error(change)
  }
  const size = fault && growths.length ? `, at ${median(growths.map(({ from, to }) => to / from)).toFixed(1)}×` : ''
  return `${growths.length} of ${runs} failed${what === 'recompiles' ? '' : size}`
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
  const calibration = workloadProject({ copy: ['workloads/worth'], line, stock: true })
  const { laps } = mustPass(await calibration.run(['calibrate'])).tests[0].meta
  calibration.remove()
  const rows = []
  for (const { where, ...settings } of PLACES) {
    const [guarded, plain] = [true, false].map((baseline) => suite({ ...settings, line }, baseline, laps))
    const isWanted = (name) => new RegExp(only).test(`${name}, ${where}`)
    const add = (name, result) => console.error(rows[rows.push([name, where, result]) - 1].join(' | '))
    const wanted = CHANGES.filter(({ name }) => isWanted(name))
    try {
      if (isWanted(COST) || wanted.some(({ file }) => !file)) await record(guarded)
      if (isWanted(COST)) add(COST, await measureCost(guarded, plain, rounds))
      for (const change of wanted) add(change.name, await countFailures(guarded, change, 2 * rounds))
    } finally {
      for (const project of [guarded, plain]) project.remove()
    }
  }
  printTable(`The baseline, on Vitest ${line}`, ['change', 'where', 'result'], rows)
}

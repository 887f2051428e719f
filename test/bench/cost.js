// The plugin beside stock Vitest, in turns.
import { median, mustPass, printTable, workloadProject } from './tools.js'
import { inTurns } from './turns.js'

const emptyTests = (count) =>
  `import { test } from 'vitest'\nfor (let i = 0; i < ${count}; i++) test('test ' + i, () => {})\n`
const manyFiles = Object.fromEntries(Array.from({ length: 100 }, (_, index) => [`${index}.test.js`, emptyTests(5)]))
const copy = (name) => [`workloads/cost/${name}.test.js`, 'workloads/cost/measure.js']
const byFile = { files: manyFiles, copy: ['workloads/cost/turn-reporter.js'] }
const WASM_TESTS = `import { test } from 'vitest'
import { wasmWorker } from './support/wasm-worker.js'
import { wasmModule } from './support/wasm.js'
const inWorker = wasmWorker()
for (let i = 0; i < 5; i++) test('test ' + i, async () => {
  await (i % 2 ? inWorker(wasmModule(500)) : WebAssembly.instantiate(wasmModule(500)).then(({ instance }) => instance.exports.answer(0)))
})`
const someWasm = {
  ...byFile,
  files: Object.fromEntries(
    Object.entries(manyFiles).map(([name, text], index) => [name, index % 5 ? text : WASM_TESTS]),
  ),
}
const TURN_REPORTER = ['--reporter=default', '--reporter=./workloads/cost/turn-reporter.js', '--maxWorkers=1']

/** Those with a `name` are timed as a whole process. In the others each test times itself. */
const WORKLOADS = [
  // It cannot be cut into turns, so it takes more rounds.
  { name: '10,000 empty tests in one file', files: { 'many.test.js': emptyTests(10_000) }, weight: 5 },
  { name: '100 files of 5 tests, Node', ...byFile, args: TURN_REPORTER, weight: 0.6 },
  { name: '100 files of 5 tests, Chromium', ...byFile, args: TURN_REPORTER, weight: 0.6, browser: true },
  { name: '100 files, 20 with Wasm and a Worker, Node', ...someWasm, args: TURN_REPORTER, weight: 0.6 },
  {
    name: '100 files, 20 with Wasm and a Worker, Chromium',
    ...someWasm,
    args: TURN_REPORTER,
    weight: 0.6,
    browser: true,
  },
  { copy: copy('jax') },
  { copy: copy('jax'), browser: true, libraries: ['@jax-js/jax'], note: 'Chromium' },
  { copy: copy('cold-js') },
  { copy: copy('cold-js'), options: { sources: { js: true } }, note: 'with `sources.js`' },
  { copy: copy('hot-paths') },
  { copy: copy('submits') },
  { copy: copy('devices') },
  { copy: copy('draws'), browser: true },
]

/** For each project, what it timed and the ms. */
async function time(projects, name, args) {
  const start = (project) => (url) =>
    name ? project.vitest(['run', ...args], { VITE_TURN_URL: url }) : project.run([], { VITE_TURN_URL: url })
  return (await inTurns(projects.map(start))).map(({ result, ms }) => {
    mustPass(result)
    return name ? [[name, ms]] : result.tests.map((test) => [test.name, test.meta.ms])
  })
}

/** For each thing timed, its ms without and with the plugin in each round. */
async function compare({ name, args = [], weight = 1, ...settings }, line, rounds) {
  const projects = [true, false].map((stock) =>
    workloadProject({ ...settings, line, stock, test: { testTimeout: 120_000 } }),
  )
  const samples = new Map()
  try {
    // Fills Vite's cache of bundled dependencies.
    if (name && settings.browser) for (const project of projects) mustPass(await project.vitest(['run', '99']))
    for (let round = 0; round < rounds * weight; round++) {
      const sides = round % 2 ? [1, 0] : [0, 1]
      const times = await time(
        sides.map((side) => projects[side]),
        name,
        args,
      )
      for (const [index, side] of sides.entries()) {
        for (const [work, ms] of times[index]) {
          if (!samples.has(work)) samples.set(work, [[], []])
          samples.get(work)[side].push(ms)
        }
      }
    }
    return samples
  } finally {
    for (const project of projects) project.remove()
  }
}

export async function measureCost({ lines, rounds, only }) {
  const rows = []
  for (const workload of WORKLOADS.filter((each) => new RegExp(only).test(each.name ?? each.copy[0]))) {
    for (const line of lines) {
      for (const [work, [stock, plugin]] of await compare(workload, line, rounds)) {
        const ratios = plugin.map((ms, round) => ms / stock[round])
        const range = [Math.min(...ratios), Math.max(...ratios)].map((ratio) => ratio.toFixed(2)).join('–')
        rows.push([
          workload.note ? `${work}, ${workload.note}` : work,
          line,
          Math.round(median(stock)),
          Math.round(median(plugin)),
          `${median(ratios).toFixed(2)}×`,
          range,
        ])
        console.error(rows.at(-1).join(' | '))
      }
    }
  }
  printTable('Cost', ['work', 'Vitest', 'stock ms', 'plugin ms', 'median ratio', 'range'], rows)
}

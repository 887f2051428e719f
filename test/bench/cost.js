// The plugin beside stock Vitest, in turns.
import { median, mustPass, printTable, workloadProject } from './tools.js'

const emptyTests = (count) =>
  `import { test } from 'vitest'\nfor (let i = 0; i < ${count}; i++) test('test ' + i, () => {})\n`
const manyFiles = Object.fromEntries(Array.from({ length: 100 }, (_, index) => [`${index}.test.js`, emptyTests(5)]))
const copy = (name) => [`workloads/cost/${name}.test.js`, 'workloads/cost/measure.js']

/** Those with a `name` are timed as a whole process. In the others each test times itself. */
const WORKLOADS = [
  { name: '10,000 empty tests in one file', files: { 'many.test.js': emptyTests(10_000) } },
  { name: '100 files of 5 tests, Node', files: manyFiles },
  { name: '100 files of 5 tests, Chromium', files: manyFiles, browser: true },
  { copy: copy('jax') },
  { copy: copy('submits') },
  { copy: copy('draws'), browser: true },
]

async function time(project, name) {
  if (!name) return mustPass(await project.run()).tests.map((test) => [test.name, test.meta.ms])
  const start = performance.now()
  mustPass(await project.vitest(['run']))
  return [[name, performance.now() - start]]
}

/** For each thing timed, its ms without and with the plugin in each round. */
async function compare({ name, ...settings }, line, rounds) {
  const projects = [true, false].map((stock) =>
    workloadProject({ ...settings, line, stock, test: { testTimeout: 120_000 } }),
  )
  const samples = new Map()
  try {
    // Fills Vite's cache of bundled dependencies.
    if (name && settings.browser) for (const project of projects) mustPass(await project.vitest(['run', '99']))
    for (let round = 0; round < rounds; round++) {
      for (const side of round % 2 ? [1, 0] : [0, 1]) {
        for (const [work, ms] of await time(projects[side], name)) {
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
  for (const workload of WORKLOADS.filter((each) => (each.name ?? each.copy[0]).includes(only))) {
    for (const line of lines) {
      for (const [work, [stock, plugin]] of await compare(workload, line, rounds)) {
        const ratios = plugin.map((ms, round) => ms / stock[round])
        const range = [Math.min(...ratios), Math.max(...ratios)].map((ratio) => ratio.toFixed(2)).join('–')
        rows.push([
          work,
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

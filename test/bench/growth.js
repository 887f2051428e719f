// Each watched operation at n and at 10 n, under a cap on memory and on open files, and what it costs against stock Vitest.
import { median, mustPass, printTable, workloadProject } from './tools.js'

/** The larger count of each. */
const COUNTS = {
  'awaits': 2_000_000,
  'timers, cleared after an await': 2_000_000,
  'timers that fire': 100_000,
  'cached imports': 20_000,
  'tiny Wasm modules': 10_000,
  "a Worker's Wasm modules": 16_000,
  'declared compiles': 200_000,
  'overlapping compiles': 20_000,
  'polls': 20_000,
  'connections': 3000,
  'requests': 3000,
  'blocking children': 300,
  'children at once': 500,
  'Workers': 100,
  'concurrent tests that sleep': 5000,
  'concurrent tests that compile': 5000,
}
const MOST_GROWTH = 12

export async function measureGrowth({ lines, rounds, only }) {
  const rows = []
  for (const line of lines) {
    const settings = {
      line,
      copy: ['workloads/cost/operations.test.js'],
      runtime: ['sh', '-c', 'ulimit -n 1024 && exec "$@"', 'sh', process.execPath],
      test: { testTimeout: 120_000, maxConcurrency: 100_000, execArgv: ['--max-old-space-size=256'] },
    }
    const [stock, watched] = [true, false].map((isStock) => workloadProject({ ...settings, stock: isStock }))
    for (const [name, count] of Object.entries(COUNTS).filter(([each]) => each.includes(only))) {
      const measure = async (project, COUNT) =>
        mustPass(await project.run(['--reporter=dot'], { OPERATION: name, COUNT })).test('figures').meta.figures
      const runs = []
      while (runs.length < rounds) {
        runs.push({
          small: await measure(watched, count / 10),
          large: await measure(watched, count),
          stock: await measure(stock, count),
        })
      }
      const ratio = (key, against) => median(runs.map((run) => run.large[key] / run[against][key]))
      const growth = [ratio('ms', 'small'), ratio('megabytes', 'small')]
      if (Math.max(...growth) > MOST_GROWTH) process.exitCode = 1
      const ratios = [...growth, ratio('ms', 'stock'), ratio('megabytes', 'stock')].map((each) => `${each.toFixed(2)}×`)
      rows.push([name, line, count, Math.round(median(runs.map(({ large }) => large.ms))), ...ratios])
    }
    for (const project of [stock, watched]) project.remove()
  }
  const head = [
    'operation',
    'Vitest',
    '10 n',
    'ms',
    'time against n',
    'memory against n',
    'time against stock',
    'memory against stock',
  ]
  printTable('Growth', head, rows)
}

// One suite, three ways, on an idle machine and a busy one.
import { availableParallelism } from 'node:os'
import { Worker } from 'node:worker_threads'
import { mustPass, printTable, workloadProject } from './tools.js'

const TIGHT = 1000
const WAYS = [
  { name: 'stock, 1 s timeout', stock: true, test: { testTimeout: TIGHT } },
  { name: 'stock, 30 s timeout', stock: true, test: { testTimeout: 30_000 } },
  { name: 'plugin, 1 s timeout, 200 ms budget', options: { runBudget: 200 }, test: { testTimeout: TIGHT } },
]
/** With every core taken the kernel itself runs at half speed. */
const SCALED = { ...WAYS[2], name: 'the same, `budgetScale: 2`', options: { runBudget: 200, budgetScale: 2 } }

async function run(settings, file, env) {
  const project = workloadProject({ copy: ['workloads/worth'], ...settings })
  try {
    return await project.run([file], env)
  } finally {
    project.remove()
  }
}

export async function measureWorth({ lines }) {
  const line = lines.at(-1)
  const { laps } = mustPass(await run({ line, stock: true }, 'calibrate')).tests[0].meta
  const rows = []
  for (const [machine, cores] of [
    ['idle', 0],
    ['every core taken', availableParallelism()],
  ]) {
    const hogs = Array.from({ length: cores }, () => new Worker('for (;;);', { eval: true }))
    try {
      for (const { name, ...settings } of cores ? [...WAYS, SCALED] : WAYS) {
        const result = await run({ line, ...settings }, 'suite', { LAPS: String(laps) })
        const cold = result.tests.filter((test) => test.name.startsWith('cold'))
        const controls = result.tests.filter((test) => test.name.startsWith('control')).map((test) => test.duration)
        const hang = result.test('hang')
        if (hang?.state !== 'failed') throw new Error(`The suite did not run:\n${result.output}`)
        const failures = `${cold.filter(({ state }) => state !== 'passed').length} of ${cold.length}`
        rows.push([
          machine,
          name,
          failures,
          result.test('slowdown').state === 'failed' ? 'caught' : 'missed',
          `${Math.round(hang.duration)} ms`,
          `${Math.round(Math.min(...controls))}–${Math.round(Math.max(...controls))} ms`,
        ])
        console.error(rows.at(-1).join(' | '))
        if (!settings.stock) for (const { message } of cold.flatMap(({ errors }) => errors)) console.error(message)
      }
    } finally {
      await Promise.all(hogs.map((hog) => hog.terminate()))
    }
  }
  printTable(
    `Worth, on Vitest ${line}`,
    ['machine', 'set-up', 'false failures', '5× slowdown', 'hang caught after', 'the kernel alone'],
    rows,
  )
}

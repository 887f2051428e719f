// One suite, with and without the plugin, on an idle machine and on busy ones.
import { underLoad } from '../support/load.js'
import { median, mustPass, printTable, workloadProject } from './tools.js'

const LOADS = [0, 2, 6, 12]
const JUDGED_LOADS = [1, 2, 6, 12]
const TIGHT = { testTimeout: 1000 }
const STOCK = [
  { name: 'stock, 1 s timeout', stock: true, test: TIGHT },
  { name: 'stock, 30 s timeout', stock: true, test: { testTimeout: 30_000 } },
]
const PLUGIN = { name: 'plugin, 1 s timeout, 120 ms budget', options: { runBudget: 120 }, test: TIGHT }

async function run(settings, file, env, load = 0) {
  const project = workloadProject({ copy: ['workloads/worth'], ...settings })
  try {
    return await underLoad(load, () => project.run([file], env))
  } finally {
    project.remove()
  }
}

async function measureSuite({ name, ...settings }, load, rounds, env) {
  const results = []
  while (results.length < rounds) results.push(await run(settings, 'suite', env, load))
  const hangs = results.map((result) => result.test('hang'))
  if (hangs.some((hang) => hang?.state !== 'failed')) throw new Error(`The suite did not run:\n${results[0].output}`)
  const cold = results.flatMap(({ tests }) => tests).filter((test) => test.name.startsWith('cold'))
  if (!settings.stock) for (const { message } of cold.flatMap(({ errors }) => errors)) console.error(message)
  const failures = cold.filter(({ state }) => state !== 'passed').length
  const caught = results.filter((result) => result.test('slowdown').state === 'failed').length
  const hangMs = Math.round(median(hangs.map(({ duration }) => duration)))
  return [load, name, `${failures} of ${cold.length}`, `${caught} of ${rounds}`, `${hangMs} ms`]
}

const ESTIMATE = "globalThis[Symbol.for('vitest-compile-clock.estimate')] = true"
const READERS = [
  { file: 'judged.node' },
  { file: 'judged.browser', browser: true },
  { file: 'judged.node', head: ESTIMATE, only: ['JS', 'a Worker'] },
  { file: 'judged.browser', browser: true, head: ESTIMATE, only: ["a page's JS"] },
]

/** By work, a cell for each load: the idle time, the busy one, and what a timeout and a budget judge of that. */
async function judgedTimes({ file, only, ...settings }, line, env) {
  const cells = new Map()
  for (const load of JUDGED_LOADS) {
    const test = { testTimeout: 60_000, testNamePattern: only && ` (switch|${only.join('|')})$` }
    const tests = mustPass(
      await run({ line, test, options: { runBudget: 60_000 }, ...settings }, file, env, load),
    ).tests.filter(({ name, state }) => name !== 'switch' && state === 'passed')
    for (const name of new Set(tests.map((each) => each.name))) {
      const [idle, busy] = ['idle', 'busy'].map((machine) =>
        tests.filter(({ fullName }) => fullName === `${machine} > ${name}`).map(({ meta }) => meta.compileClock),
      )
      const ms = (timings, read) => Math.round(median(timings.map(read)))
      const judged = [(each) => each.run - each.cpuWait, (each) => each.budget.used].map((read) => ms(busy, read))
      const cell = `${ms(idle, (each) => each.run)} → ${ms(busy, (each) => each.run)} → ${judged.join(' / ')}`
      cells.set(name, [...(cells.get(name) ?? []), cell])
    }
  }
  return cells
}

async function measureJudgedTime(line, env) {
  const rows = []
  for (const reader of READERS) {
    for (const [name, cells] of await judgedTimes(reader, line, env)) {
      rows.push([name, reader.head ? 'estimate' : 'Linux', ...cells])
      console.error(rows.at(-1).join(' | '))
    }
  }
  return rows
}

export async function measureWorth({ lines, rounds, only }) {
  const line = lines.at(-1)
  const env = { LAPS: String(mustPass(await run({ line, stock: true }, 'calibrate')).tests[0].meta.laps) }
  if ('judged'.includes(only)) {
    const head = ['work', 'reader', ...JUDGED_LOADS.map((load) => `${load} spinning`)]
    printTable(`Judged time, on Vitest ${line}`, head, await measureJudgedTime(line, { ...env, VITE_ROUNDS: rounds }))
  }

  const rows = []
  for (const load of LOADS) {
    // Stock Vitest only shows the problem, so it gets one run, at two of the loads.
    for (const way of [...(load < 6 ? STOCK : []), PLUGIN].filter(({ name }) =>
      `${name}, load ${load}.`.includes(only),
    )) {
      rows.push(await measureSuite({ line, ...way }, load, way.stock ? 1 : rounds, env))
      console.error(rows.at(-1).join(' | '))
    }
  }
  const head = ['processes spinning', 'set-up', 'false failures', '3× slowdown caught', 'hang caught after']
  if (rows.length) printTable(`Worth, on Dawn and Vitest ${line}`, head, rows)
}

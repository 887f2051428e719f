// How much of the compile time is credited, and how much run time wrongly is. See docs/benchmarks.md.
import { parseArgs } from 'node:util'
import { dawnEnv, lavapipe } from '../../fixtures/support/machine.js'
import { underLoad } from '../support/load.js'
import { median, mustPass, prepareWorkloads, printTable, workloadProject } from './tools.js'

const { values: flags, positionals: filters } = parseArgs({
  allowPositionals: true,
  options: {
    rounds: { type: 'string', default: '3' },
    only: { type: 'string', default: '' },
    eager: { type: 'boolean' },
    hardware: { type: 'boolean' },
  },
})

// The nested runs inherit this, and then leave the choice of the driver to the machine.
if (flags.hardware) process.env.HARDWARE_GPU = '1'

const PLACES = [
  { name: flags.hardware ? 'Node' : 'Node, SwiftShader' },
  { name: 'Chromium', browser: true },
  { name: 'Chromium, 6 processes spinning', browser: true, load: 6, args: ['raw.test', '-t', 'raw compute'] },
  ...(lavapipe && !flags.hardware
    ? [{ name: 'Node, lavapipe', env: dawnEnv(lavapipe), args: ['jax.', 'raw.', 'wrong.'] }]
    : []),
].filter(({ name }) => name.includes(flags.only))

const LIBRARIES = [
  '@jax-js/jax',
  '@duckdb/duckdb-wasm',
  'three',
  'three/webgpu',
  ...['core', 'backend-webgl', 'backend-webgpu'].map((part) => `@tensorflow/tfjs-${part}`),
]

async function measure({ browser, env, load = 0, args = filters }, options) {
  const exclude = ['node_modules/**', browser ? '**/*.node.*' : '**/*.browser.*']
  const test = { fileParallelism: false, testTimeout: 300_000, exclude }
  const project = workloadProject({
    copy: ['workloads/accuracy'],
    libraries: LIBRARIES,
    browser,
    options: { ...options, compileTimeout: 0 },
    test,
  })
  try {
    const { tests } = mustPass(await underLoad(load, () => project.run(args, env)))
    return tests.filter(({ state }) => state === 'passed')
  } finally {
    project.remove()
  }
}

prepareWorkloads()
const rows = new Map()
const witnessed = new Map()
for (let round = 1; round <= Number(flags.rounds); round++) {
  for (const place of PLACES) {
    console.error(`round ${round}: ${place.name}`)
    for (const { name, meta } of await measure(place, { eager: flags.eager ?? 'auto' })) {
      const key = `${name} | ${place.name}`
      if (!rows.has(key)) rows.set(key, { wrong: Boolean(meta.wrong), samples: [] })
      rows.get(key).samples.push(meta.seen ?? meta.wrong)
    }
    if (place.args || !filters.every((filter) => filter.includes('wasm'))) continue
    const witness = { ...place, args: filters.length ? filters : ['.wasm.'], env: { VITE_WITNESS: '1' } }
    for (const { name, meta } of await measure(witness, { sources: { wasm: false } })) {
      const key = `${name} | ${place.name}`
      const { cold, credited } = rows.get(key).samples.at(-1)
      // As shares of their own runs, since the machine's speed changes between the two.
      const ratio = credited / cold / (meta.witness.traced / meta.witness.wall)
      witnessed.set(key, [...(witnessed.get(key) ?? []), { cold, credited, traced: meta.witness.traced, ratio }])
    }
  }
}

const middle = (samples, read) => Math.round(median(samples.map(read)))
const sorted = [...rows].toSorted(([a], [b]) => a.localeCompare(b))
const seen = (samples) => [
  middle(samples, (s) => s.cold),
  middle(samples, (s) => s.warm),
  `${middle(samples, (s) => (100 * s.credited) / (s.cold - s.warm))}%`,
]
const wrong = (samples) => [middle(samples, (s) => s.slow), middle(samples, (s) => s.credited)]

printTable(
  'Share of cold minus warm that is credited',
  ['workload', 'where', 'cold ms', 'warm ms', 'credited'],
  sorted.filter(([, row]) => !row.wrong).map(([key, { samples }]) => [key, ...seen(samples)]),
)
printTable(
  "Wasm compiles that are credited, against V8's trace",
  ['workload', 'where', 'cold ms', 'credited ms', 'traced ms', 'credited share of traced'],
  Array.from(witnessed, ([key, samples]) => [
    key,
    ...['cold', 'credited', 'traced'].map((figure) => middle(samples, (s) => s[figure])),
    `${middle(samples, (s) => 100 * s.ratio)}%`,
  ]),
)
printTable(
  'Run time wrongly credited',
  ['slow part', 'where', 'run ms', 'credited ms'],
  sorted.filter(([, row]) => row.wrong).map(([key, { samples }]) => [key, ...wrong(samples)]),
)

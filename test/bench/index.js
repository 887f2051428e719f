// What the plugin costs and what it is worth. See docs/benchmarks.md.
import { parseArgs } from 'node:util'
import { canRunVitest5 } from '../support/project.js'
import { measureCost } from './cost.js'
import { measureGate } from './gate.js'
import { measureGrowth } from './growth.js'
import { measureHtml } from './html.js'
import { measureSpans } from './spans.js'
import { prepareWorkloads } from './tools.js'
import { measureWorth } from './worth.js'

const PARTS = {
  cost: measureCost,
  growth: measureGrowth,
  spans: measureSpans,
  worth: measureWorth,
  gate: measureGate,
  html: measureHtml,
}

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    rounds: { type: 'string', default: '5' },
    only: { type: 'string', default: '' },
    vitest: { type: 'string' },
  },
})
const unknown = positionals.find((name) => !PARTS[name])
if (unknown) throw new Error(`There is no benchmark "${unknown}". Use one of: ${Object.keys(PARTS).join(', ')}.`)

const lines = flags.vitest ? [Number(flags.vitest)] : canRunVitest5 ? [4, 5] : [4]
if (!canRunVitest5) console.error('Vitest 5 is left out: it needs Node 22.12 or later.')
prepareWorkloads(lines)
for (const name of positionals.length ? positionals : Object.keys(PARTS)) {
  await PARTS[name]({ lines, rounds: Number(flags.rounds), only: flags.only })
}

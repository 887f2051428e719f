// What spans cost inside a test, one at a time and by the million.
import { median, mustPass, printTable, workloadProject } from './tools.js'

export async function measureSpans({ lines, rounds }) {
  const rows = []
  for (const line of lines) {
    const test = { testTimeout: 0, execArgv: ['--expose-gc'] }
    const project = workloadProject({
      copy: ['workloads/cost/spans.test.js'],
      line,
      options: { compileTimeout: 0 },
      test,
    })
    const runs = []
    try {
      while (runs.length < rounds) runs.push(mustPass(await project.run()))
    } finally {
      project.remove()
    }
    for (const { name } of runs[0].tests) {
      const middle = (key) => median(runs.map((run) => run.test(name).meta[key]))
      const [ratio, heap] = [middle('ratio'), middle('heap')]
      rows.push([
        name,
        line,
        middle('micros').toFixed(1),
        ratio ? `${ratio.toFixed(2)}×` : '',
        Number.isNaN(heap) ? '' : heap.toFixed(1),
      ])
    }
  }
  printTable('Spans', ['work', 'Vitest', 'µs a span', 'against `new Error()`', 'more heap after, MB'], rows)
}

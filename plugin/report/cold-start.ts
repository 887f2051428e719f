// Adds a hint to the error of a file's first test, if it may have failed from a cold start. That shows only once the
// later tests have run, so the hint is added in Vitest's process and not in the worker.
import type { TestModule } from 'vitest/node'
import { lessCpuWait } from '../protocol.js'
import { detailOf, indexesOf, timingOf } from './model.js'

/** A later test is quick if it took at most this share of the first one's time. */
const QUICK = 1 / 3
const HINT =
  '- It was the first test in its file, and later ones were quick. So it may have paid for a cold start that the ' +
  'plugin cannot see. To take that off the clock, make the first call ahead: beforeAll(() => precompile(firstCall)).'

export function hintAtColdStart(module: TestModule): void {
  if (module.ok()) return
  const ran = [...module.children.allTests()].filter((test) => timingOf(test) && test.diagnostic())
  const [first, ...later] = ran.toSorted((a, b) => a.diagnostic()!.startTime - b.diagnostic()!.startTime)
  if (!first || !detailOf(module)?.tasks[indexesOf(module).get(first)!]?.failedBusy) return
  const limit = QUICK * lessCpuWait(timingOf(first)!)
  const quick = later.filter((test) => test.result().state === 'passed' && lessCpuWait(timingOf(test)!) <= limit)
  if (quick.length <= later.length / 2) return
  const error = first.result().errors?.[0]
  if (error) error.message += `\n${HINT}`
}

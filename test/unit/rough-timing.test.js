import { describe, expect, test } from 'vitest'
import { SmallSteps } from '../../plugin/sources/webgpu/rough-timing.ts'
import { Attempt } from '../../plugin/worker/attempt.ts'

const SMALL = 1000

/** Whether each of `count` small pipelines, awaited one by one, was part of a sweep. */
function awaitEach(sweep, count) {
  return Array.from({ length: count }, () => {
    const steps = [sweep.add('module', SMALL), sweep.add('async pipeline', SMALL)]
    sweep.noteAwaited()
    return steps.every(Boolean)
  })
}

describe('a sweep', () => {
  test('begins after 8 small async pipelines', () => {
    expect(awaitEach(new SmallSteps(), 10).indexOf(true)).toBe(8)
  })

  test.for([
    ['pipeline', SMALL],
    ['module', 50_000],
    ['async pipeline', 50_000],
  ])('ends at a %s of %i characters, and has to begin again', ([step, length]) => {
    const sweep = new SmallSteps()
    awaitEach(sweep, 10)
    expect(sweep.add(step, length)).toBe(false)
    expect(awaitEach(sweep, 10).indexOf(true)).toBe(8)
  })

  test('ends in a batch, whose many ends do not begin another', () => {
    const sweep = new SmallSteps()
    awaitEach(sweep, 10)
    const batch = Array.from({ length: 100 }, () => sweep.add('async pipeline', SMALL))
    expect(batch.filter(Boolean)).toHaveLength(8)
    for (const _ of batch) sweep.noteAwaited()
    expect(sweep.add('async pipeline', SMALL)).toBe(false)
  })
})

test('a small module needs no fences, for up to 8 since the last wait', () => {
  const steps = new SmallSteps()
  const unfenced = () => Array.from({ length: 20 }, () => steps.add('module', SMALL)).filter(Boolean).length
  expect([unfenced(), unfenced()]).toEqual([8, 0])
  steps.add('pipeline', SMALL)
  expect(unfenced()).toBe(8)
})

describe('time to spare', () => {
  function startBody({ run = 0, task, settings = {} } = {}) {
    const attempt = new Attempt({ type: 'test', timeout: 1000, meta: {}, ...task }, undefined, settings)
    attempt.budgets.startBody(() => ({ wall: run + 5000, compile: 5000, run }))
    return attempt
  }

  test('lasts for the first quarter of the timeout, in run time', () => {
    expect([249, 250].map((run) => startBody({ run }).hasTimeToSpare)).toEqual([true, false])
    expect(startBody({ run: 1e6, task: { timeout: 0 } }).hasTimeToSpare).toBe(true)
  })

  test.for([
    ['a run budget in meta', { task: { meta: { runBudget: 1e6 } } }],
    ['a compile budget in the options', { settings: { compileBudget: 1e6 } }],
    ['a baseline', { settings: { reference: 'short' } }],
    ['a suite', { task: { type: 'suite' } }],
  ])('is none with %s', ([, given]) => {
    expect(startBody(given).hasTimeToSpare).toBe(false)
  })

  test.for([
    ['expectWithin(ms)', (attempt) => attempt.budgets.state(1e6, new Error())],
    ['a matcher', (attempt) => attempt.budgets.checks.start({})],
    ['a poll', (attempt) => attempt.noteWait()],
    ['the body', (attempt) => attempt.budgets.endBody()],
  ])('is none after %s', ([, act]) => {
    const attempt = startBody()
    act(attempt)
    expect(attempt.hasTimeToSpare).toBe(false)
  })
})

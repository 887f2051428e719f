import { expect, test } from 'vitest'
import { hadNoIdleCore, MachineEstimate, ThreadEstimate } from '../../plugin/cpu/readers/estimate.ts'
import { lenientReading } from '../../plugin/timeline/readings.ts'
import { createTimeline } from '../../plugin/timeline/timeline.ts'

const WINDOWS_TICK = 15.625

/** A thread has work for `ms`, and gets `share` of a core. It is read every `step` ms, and its CPU time comes in ticks. */
function judged({ ms = 1000, share, tick, step, isFull = true }) {
  const threads = []
  const estimate = new ThreadEstimate('own', { time: 0, active: 0, cpu: 0 })
  for (let time = step; time <= ms; time += step) {
    const usage = estimate.next({ time, active: time, cpu: Math.floor((time * share) / tick) * tick }, isFull)
    if (usage) threads.push(usage)
  }
  const period = { from: 0, to: ms }
  const machine = [{ ...period, busy: 2 * ms, idle: 0 }]
  const timeline = createTimeline()
  Object.assign(timeline.cpu, { threads, machine, cores: 2 })
  return ms - lenientReading(timeline, period, ms)
}

const CLOCKS = [0.001, WINDOWS_TICK].flatMap((tick) => [20, 100, 1000].map((step) => ({ tick, step })))

test.for(CLOCKS)('with ticks of $tick ms, read every $step ms, work is judged by its CPU time', (clock) => {
  for (const share of [1, 0.5, 0.25]) {
    expect(judged({ ...clock, share })).toBeGreaterThan(1000 * share - 2 * WINDOWS_TICK)
    expect(judged({ ...clock, share })).toBeLessThan(1000 * share + 4 * WINDOWS_TICK)
  }
})

test.for(CLOCKS)('with ticks of $tick ms, read every $step ms, a native call that sleeps is not excused', (clock) => {
  expect(judged({ ...clock, share: 0.0001 })).toBe(1000)
})

test('not even if a tick falls into it', () =>
  expect(judged({ share: 0.02, tick: WINDOWS_TICK, step: 1000 })).toBe(1000))

test('a short time with little CPU time is judged with the next', () => {
  const estimate = new ThreadEstimate('own', { time: 0, active: 0, cpu: 0 })
  expect(estimate.next({ time: 70, active: 70, cpu: 3 }, true)).toBeUndefined()
  expect(estimate.next({ time: 100, active: 100, cpu: 10 }, true)).toMatchObject({ from: 0, cpu: 10, wait: 90 })
})

test('nor is anything while a core is idle', () => {
  expect(judged({ share: 0.25, tick: WINDOWS_TICK, step: 100, isFull: false })).toBe(1000)
})

test("the machine's usage comes from its cores' totals", () => {
  const cores = (user, idle) => [1, 2].map(() => ({ times: { user, nice: 0, sys: 5, irq: user, idle } }))
  const machine = new MachineEstimate(0, cores(0, 0))
  const [full, half] = [machine.next(100, cores(100, 0)), machine.next(200, cores(150, 50))]
  expect([full.busy, hadNoIdleCore(full), half.idle, hadNoIdleCore(half)]).toEqual([200, true, 100, false])
})

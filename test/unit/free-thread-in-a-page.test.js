import { expect, test } from 'vitest'
import { Entry } from '../../plugin/clock/span.ts'
import { Ledger } from '../../plugin/clock/ledger.ts'
import { heartbeatMeter } from '../../plugin/clock/meters/heartbeat.ts'
import { holdingMeter } from '../../plugin/clock/meters/holding.ts'
import { asOwnWait, withOwnWaits } from '../../plugin/clock/meters/meter.ts'
import { totalOfTrack } from '../../plugin/timeline/track.ts'

function page({ coarse, holder } = {}) {
  const state = { time: 0, beats: [] }
  const now = () => state.time
  const ledger = new Ledger(now, (tick) =>
    heartbeatMeter(tick, { now, post: (beat) => state.beats.push(beat), period: 2, slack: 2, coarse }, holder),
  )
  const span = new Entry({ kind: 'a' }, 0)
  ledger.setMode(span, 'background')
  function beatAfter(ms, waited) {
    state.time += ms
    state.beats.shift()(waited)
  }
  return { state, ledger, span, beatAfter }
}

test('the time between punctual beats is free', () => {
  const { ledger, beatAfter } = page()
  for (const ms of [0, 2, 3, 4]) beatAfter(ms)
  expect(totalOfTrack(ledger.timeline.compile)).toBe(9)
})

test('the code that opened the span is not free', () => {
  const { ledger, beatAfter } = page()
  beatAfter(3)
  expect(totalOfTrack(ledger.timeline.compile)).toBe(0)
})

test.for([
  { waited: 0.25, free: 0.25 },
  { waited: 0.75, free: 0 },
  { waited: 1, free: 0, coarse: true },
])('a first beat that stood in the queue for $waited ms earns $free ms', ({ waited, free, coarse }) => {
  const { ledger, beatAfter } = page({ coarse })
  beatAfter(3, waited)
  expect(totalOfTrack(ledger.timeline.compile)).toBe(free)
})

test('a late beat earns one period, however often the clock is read before it', () => {
  const { state, ledger, beatAfter } = page()
  beatAfter(0)
  for (; state.time < 500; state.time++) ledger.advance()
  beatAfter(0)
  expect(totalOfTrack(ledger.timeline.compile)).toBe(2)
})

test('the heartbeat ends with the last background span', () => {
  const { state, ledger, span, beatAfter } = page()
  ledger.setMode(span, 'queued')
  beatAfter(2)
  expect(state.beats).toEqual([])
})

test('a punctual beat that stood behind another task earns nothing', () => {
  const { ledger, beatAfter } = page()
  beatAfter(0)
  beatAfter(3, 1)
  expect(totalOfTrack(ledger.timeline.compile)).toBe(0)
})

test('on a clock of whole ms, a lone wait of one tick is forgiven, and a run of them is not', () => {
  const { ledger, beatAfter } = page({ coarse: true })
  for (const waited of [0, 1, 0, 1, 1, 1]) beatAfter(3, waited)
  expect(totalOfTrack(ledger.timeline.compile)).toBe(9)
})

test('while beats come late the thread is held, and only what that finds is free', () => {
  const holder = { start: () => (holder.on = true), stop: () => (holder.on = false), free: () => 0 }
  const { ledger, beatAfter } = page({ holder })
  for (const ms of [0, 2, 9]) beatAfter(ms)
  expect(holder.on).toBe(false)
  beatAfter(9)
  const before = totalOfTrack(ledger.timeline.compile)
  for (let beat = 0; beat < 100; beat++) beatAfter(2)
  expect([holder.on, totalOfTrack(ledger.timeline.compile)]).toEqual([true, before])
  beatAfter(2000)
  for (let beat = 0; beat < 20; beat++) beatAfter(2)
  expect(holder.on).toBe(false)
  beatAfter(9)
  expect(holder.on, 'after one more late beat').toBe(true)
})

test('a holding meter credits its own tasks, and none of the JS between them', () => {
  const state = { time: 0, tasks: [] }
  const now = () => (state.time += 0.001)
  const ledger = new Ledger(now, (tick) => holdingMeter(tick, { now, post: (task) => state.tasks.push(task) }))
  ledger.setMode(new Entry({ kind: 'a' }, 0), 'background')
  for (let task = 0; task < 10; task++) {
    state.time += 0.2
    state.tasks.shift()()
    state.time += 7
    state.tasks.shift()()
  }
  expect(totalOfTrack(ledger.timeline.compile)).toBeCloseTo(10, 0)
})

test('a long wait is held in pieces that grow, also across a break, up to 32 ms', () => {
  const state = { time: 0, tasks: [], holds: [] }
  const now = () => (state.time += 0.125)
  const meter = holdingMeter(() => {}, { now, post: (task) => state.tasks.push(task), yields: true })
  function holdUntil(end) {
    meter.start(0)
    for (let start; (start = state.time) < end; state.holds.push(state.time - start)) state.tasks.shift()()
    meter.stop()
  }
  holdUntil(2000)
  holdUntil(4000)
  expect(state.holds.length).toBeLessThan(200)
  expect(Math.max(...state.holds)).toBeLessThan(33)
})

test("the plugin's own blocking request is free, and the JS around it is not", () => {
  let time = 100
  const meter = withOwnWaits({ free: () => 0 })
  asOwnWait(
    () => (time += 30),
    () => time,
  )
  expect([meter.free(50, 110), meter.free(110, 200), meter.free(200, 300)]).toEqual([10, 20, 0])
})

test('a request inside a look at the clock is free once, also before the look is over', () => {
  let time = 1000
  const clock = () => time
  const meter = withOwnWaits({ free: () => 0 })
  const soFar = asOwnWait(() => {
    time += 10
    asOwnWait(() => (time += 30), clock)
    return meter.free(900, time)
  }, clock)
  expect([soFar, meter.free(900, 1200)]).toEqual([40, 40])
})

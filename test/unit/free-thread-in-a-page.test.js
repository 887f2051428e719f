import { expect, test } from 'vitest'
import { Bus } from '../../plugin/clock/bus.ts'
import { Entry } from '../../plugin/clock/entry.ts'
import { Ledger } from '../../plugin/clock/ledger.ts'
import { heartbeatMeter } from '../../plugin/platform/meter-heartbeat.ts'
import { holdingMeter } from '../../plugin/platform/meter-holding.ts'
import { asOwnWait, withOwnWaits } from '../../plugin/platform/own-waits.ts'

function page({ coarse, holder } = {}) {
  const state = { time: 0, beats: [] }
  const now = () => state.time
  const ledger = new Ledger(now, (tick) =>
    heartbeatMeter(tick, { now, post: (beat) => state.beats.push(beat), period: 2, slack: 2, coarse }, holder),
  )
  const span = new Entry({}, 'a', 0)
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
  expect(ledger.compile).toBe(9)
})

test('the code that opened the span is not free', () => {
  const { ledger, beatAfter } = page()
  beatAfter(3)
  expect(ledger.compile).toBe(0)
})

test.for([
  { waited: 0.25, free: 0.25 },
  { waited: 0.75, free: 0 },
  { waited: 1, free: 0, coarse: true },
])('a first beat that stood in the queue for $waited ms earns $free ms', ({ waited, free, coarse }) => {
  const { ledger, beatAfter } = page({ coarse })
  beatAfter(3, waited)
  expect(ledger.compile).toBe(free)
})

test('a late beat earns one period, however often the clock is read before it', () => {
  const { state, ledger, beatAfter } = page()
  beatAfter(0)
  for (; state.time < 500; state.time++) ledger.advance()
  beatAfter(0)
  expect(ledger.compile).toBe(2)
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
  expect(ledger.compile).toBe(0)
})

test('on a clock of whole ms, a lone wait of one tick is forgiven, and a run of them is not', () => {
  const { ledger, beatAfter } = page({ coarse: true })
  for (const waited of [0, 1, 0, 1, 1, 1]) beatAfter(3, waited)
  expect(ledger.compile).toBe(9)
})

test('while beats come late the thread is held, and only what that finds is free', () => {
  const holder = { start: () => (holder.on = true), stop: () => (holder.on = false), free: () => 0 }
  const { ledger, beatAfter } = page({ holder })
  for (const ms of [0, 2, 9]) beatAfter(ms)
  expect(holder.on).toBe(false)
  beatAfter(9)
  const before = ledger.compile
  for (let beat = 0; beat < 100; beat++) beatAfter(2)
  expect([holder.on, ledger.compile]).toEqual([true, before])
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
  ledger.setMode(new Entry({}, 'a', 0), 'background')
  for (let task = 0; task < 10; task++) {
    state.time += 0.2
    state.tasks.shift()()
    state.time += 7
    state.tasks.shift()()
  }
  expect(ledger.compile).toBeCloseTo(10, 0)
})

test('a long wait is held in few pieces, also across a break, and none is over a sixteenth of it', () => {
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
  expect(state.holds.length).toBeLessThan(120)
  expect(Math.max(...state.holds)).toBeLessThan(4000 / 16 + 1)
})

/** A page that sleeps through its long holds, and is woken after that share of each. */
function sleepingPage(wokenAfter = 1) {
  const state = { time: 0, sleeps: [], tasks: [] }
  const now = () => (state.time += 0.01)
  function sleep(ms) {
    state.time += wokenAfter * ms
    state.sleeps.push(wokenAfter * ms)
    return true
  }
  const post = (task) => state.tasks.push(task)
  const ledger = new Ledger(now, (tick) => holdingMeter(tick, { now, post, yields: true, sleep }))
  ledger.setMode(new Entry({}, 'a', 0), 'background')
  return { state, ledger }
}

test('a long hold is slept through where the page can sleep, and only the hold is free', () => {
  // It is woken early, and must not spin for the rest.
  const { state, ledger } = sleepingPage(0.5)
  let otherJs = 0
  for (; state.time < 10_000; otherJs += 5) {
    state.time += 5
    state.tasks.shift()()
  }
  const slept = state.sleeps.reduce((sum, ms) => sum + ms, 0)
  expect(slept).toBeGreaterThan(8500)
  expect(state.time - ledger.compile).toBeGreaterThanOrEqual(otherJs)
  expect(ledger.compile).toBeGreaterThan(slept)
})

test('a compile that load stretches to a minute has few gaps between its holds, and no hold of over 2 s', () => {
  const { state } = sleepingPage()
  while (state.time < 60_000) state.tasks.shift()()
  expect(state.sleeps.length).toBeLessThan(90)
  expect(Math.max(...state.sleeps)).toBeLessThanOrEqual(2000)
})

/** A page whose meter holds from the start. `holdFor` returns the length of each hold. */
function heldPage() {
  const state = { time: 0, tasks: [] }
  const now = () => (state.time += 0.05)
  const post = (task) => state.tasks.push(task)
  const bus = new Bus(new Ledger(now, (tick) => holdingMeter(tick, { now, post, yields: true })))
  function holdFor(ms) {
    const holds = []
    for (const end = state.time + ms; state.time < end;) {
      const start = state.time
      state.tasks.shift()()
      holds.push(state.time - start)
    }
    return holds
  }
  return { bus, holdFor, open: (init) => bus.open({ kind: 'a', label: 'a', ...init }, 'background') }
}

test('holds stay brief while a declared span is open, as its own tasks may be waiting', () => {
  const { bus, holdFor, open } = heldPage()
  open()
  const declared = open({ declared: true })
  expect(Math.max(...holdFor(10_000))).toBeLessThan(33)
  bus.close(declared)
  expect(Math.max(...holdFor(10_000))).toBeGreaterThan(400)
})

test('holds start short again when a span begins or ends beside a long one', () => {
  const { bus, holdFor, open } = heldPage()
  open()
  holdFor(10_000)
  const beside = open()
  expect(holdFor(10_000)[0]).toBeLessThan(2)
  bus.close(beside)
  expect(holdFor(1)[0]).toBeLessThan(2)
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

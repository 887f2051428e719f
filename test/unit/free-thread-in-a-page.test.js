import { expect, test } from 'vitest'
import { Entry, Ledger } from '../../plugin/clock/ledger.ts'
import { heartbeatMeter } from '../../plugin/platform/meter-heartbeat.ts'

function page() {
  const state = { time: 0, beats: [] }
  const now = () => state.time
  const ledger = new Ledger(now, (tick) =>
    heartbeatMeter(tick, { now, post: (beat) => state.beats.push(beat), period: 2, slack: 2 }),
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

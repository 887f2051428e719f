// A verdict follows from a timeline alone, so it can be saved and replayed with no clock and no scheduler.
import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { lenientReading, strictReading } from '../../plugin/timeline/readings.ts'
import { split } from '../../plugin/timeline/split.ts'
import { addSegment, createTrack, msIn } from '../../plugin/timeline/track.ts'

/**
 * A second on two cores. The test compiles for 300 ms, and a Worker is later found to have compiled for 100 more. In the
 * last 400 ms outside load leaves the test's thread a quarter of a core, and in the last 200 ms it also waits for a timer.
 */
const saved = () => JSON.parse(readFileSync(new URL('../../fixtures/timeline.json', import.meta.url), 'utf8'))
const TEST = { from: 0, to: 1000 }

test('a timeout is judged by the time that no span covers', () => {
  expect(split(saved(), TEST)).toEqual({ wall: 1000, compile: 400, run: 600 })
  expect(split(saved(), { from: 250, to: 450 })).toEqual({ wall: 200, compile: 100, run: 100 })
})

test("a budget is credited with another test's span only while that holds the thread", () => {
  const bystander = { earned: 0, since: 0, open: 0, foreground: 0, takesBlocking: true }
  expect(split(saved(), TEST, bystander)).toEqual({ wall: 1000, compile: 100, run: 900 })
})

test('a timeout excuses all of the wait for a CPU, and a budget only what lies outside the timer', () => {
  const timeline = saved()
  expect(lenientReading(timeline, TEST, 600)).toBeCloseTo(300)
  expect(strictReading(timeline, TEST, { run: 600, cpuWait: 300 }, timeline.cpu.waits)).toEqual({
    ms: expect.closeTo(150),
    heldBackBy: 'a timer',
  })
})

test('a track of a million spans stays small, keeps its total, and credits no idle time', () => {
  const track = createTrack()
  addSegment(track, 0, 100)
  for (let span = 0; span < 1e6; span++) addSegment(track, 5000 + span, 5000.25 + span)
  expect(track.starts.length).toBeLessThanOrEqual(100_000)
  expect(msIn(track, { from: 0, to: Infinity })).toBeCloseTo(250_100)
  expect(Math.abs(msIn(track, { from: 200, to: 105_000 }) - 25_000)).toBeLessThan(100)
})

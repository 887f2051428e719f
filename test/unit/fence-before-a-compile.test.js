import { expect, test } from 'vitest'
import { totalOfTrack } from '../../plugin/timeline/track.ts'
import { fenceBeforeCompile } from '../../plugin/sources/gpu-process/waits.ts'
import { World } from '../support/world.js'

/** The compile time of a 10 ms compile behind a fence of `ms`. */
function compileBehindFence(ms, afterFence = () => {}) {
  const world = new World()
  world.time = 100
  const overhead = fenceBeforeCompile(
    () => (world.time += ms),
    () => world.time,
  )
  afterFence(world)
  const span = world.open('queued')
  world.clock.shift(span, 'blocking', overhead)
  world.time += 10
  world.clock.close(span)
  return totalOfTrack(world.clock.timeline.compile)
}

test('a fence that had nothing to wait for is part of the compile', () => {
  expect(compileBehindFence(0.5)).toBe(10.5)
})

test.for([1, 1500])('a fence that waited %i ms is run time, all of it', (ms) => {
  expect(compileBehindFence(ms)).toBe(10)
})

test('time that has been read as run time stays run time', () => {
  expect(compileBehindFence(0.5, (world) => world.clock.advance())).toBe(10)
})

test.for([
  [15, 15],
  [1500, 25],
])('of a set-up that takes %i ms, %i are off the clock, with no span', ([ms, credited]) => {
  const world = new World()
  const heard = []
  world.clock.subscribe({ onStart: (span) => heard.push(span) })
  world.clock.creditAsCompileTime('webgpu', () => (world.time += ms), 25)
  world.pass(100)
  world.clock.advance()
  expect([totalOfTrack(world.clock.timeline.compile), world.clock.stale.size, heard]).toEqual([credited, 0, []])
})

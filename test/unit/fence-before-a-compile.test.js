import { expect, test } from 'vitest'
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
  world.bus.shift(span, 'blocking', overhead)
  world.time += 10
  world.bus.close(span)
  return world.ledger.compile
}

test('a fence that had nothing to wait for is part of the compile', () => {
  expect(compileBehindFence(0.5)).toBe(10.5)
})

test.for([1, 1500])('a fence that waited %i ms is run time, all of it', (ms) => {
  expect(compileBehindFence(ms)).toBe(10)
})

test('time that has been read as run time stays run time', () => {
  expect(compileBehindFence(0.5, (world) => world.ledger.advance())).toBe(10)
})

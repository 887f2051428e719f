import { expect, test, vi } from 'vitest'
import { World } from '../support/world.js'

test('a deadline gives up after compileTimeout of compile time', () => {
  const [world, expired] = [new World(), vi.fn()]
  const deadline = world.deadline(50, 200, expired)
  world.pass(10)
  world.open('foreground')
  world.pass(199)
  expect(expired).not.toHaveBeenCalled()
  world.pass(5)
  expect(expired).toHaveBeenCalledOnce()
  expect(deadline.result).toMatchObject({ overrun: 'compile', run: 10 })
})

test('a blocking compile that outlasts compileTimeout is found when it returns', () => {
  const world = new World()
  const deadline = world.deadline(50, 200, () => {})
  const span = world.open('blocking', { compileTimeout: 200 })
  world.pass(900, { busy: true })
  world.clock.close(span)
  expect(deadline.stop().overrun).toBe('compile')
})

test('a stuck background span is blamed, though it earned less than its age', () => {
  const world = new World()
  const deadline = world.deadline(50, 200, () => {})
  world.open('background', { compileTimeout: 200 })
  world.pass(10, { busy: true })
  world.pass(300)
  expect(deadline.result.overrun).toBe('compile')
})

test("an earlier test's stuck span stops pausing the clock", () => {
  const world = new World()
  world.open('foreground', { compileTimeout: 200 })
  world.pass(180)
  const deadline = world.deadline(50, 200, () => {})
  world.pass(100)
  expect(deadline.result).toMatchObject({ overrun: 'run', compile: 20, run: 50 })
})

test('a paused deadline with no run time left does not spin', () => {
  const world = new World()
  world.deadline(10, Infinity, () => {})
  world.pass(9)
  world.open('foreground')
  const timers = new Set()
  world.pass(1000, { onMs: () => world.timers.forEach((timer) => timers.add(timer)) })
  expect(timers.size).toBeLessThan(210)
})

test('with nothing compiling, the first timer decides, even if it is early by the clock', () => {
  const [world, expired] = [new World(), vi.fn()]
  const deadline = world.deadline(60, 20, expired)
  const [timer] = world.timers
  world.pass(59)
  timer.callback()
  expect([timer.at, expired.mock.calls.length, deadline.stop().overrun]).toEqual([60, 1, 'run'])
})

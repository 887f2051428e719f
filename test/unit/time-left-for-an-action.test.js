// Vitest gives an action or a poll what is left of the test's timeout.
import { expect, test } from 'vitest'
import { Vitest4Timeouts } from '../../plugin/vitest/v4/timeouts.ts'
import { Vitest5Timeouts } from '../../plugin/vitest/v5-timeouts.ts'
import { clock } from '../support/fake-clock.js'
import { World } from '../support/world.js'

test('a deadline asks for evidence once a twentieth of what is left has passed without any', () => {
  const world = new World()
  const asked = []
  world.clock.addLateSource(() => (asked.push(world.time), []))
  const deadline = world.deadline(1000, Infinity, () => {})
  for (const ms of [40, 20, 40, 800, 10]) {
    world.pass(ms)
    deadline.read()
  }
  expect(asked).toEqual([60, 900, 910])
})

const TIMERS = { setTimeout: () => 1, clearTimeout() {} }

/** Each starts a task with a timeout of 1000 ms, and returns how that Vitest reads the time left. */
const START_TASK = {
  4(startLimit) {
    const [timeouts, runner] = [new Vitest4Timeouts(startLimit), {}]
    timeouts.watchRunner(runner)
    Object.assign(runner, { _currentTaskStartTime: clock.time, _currentTaskTimeout: 1000 })
    timeouts.setTimer(TIMERS, () => {}, 1000, [])
    return () => runner._currentTaskStartTime + runner._currentTaskTimeout - clock.time
  },
  5(startLimit) {
    const [timeouts, runner] = [new Vitest5Timeouts(startLimit), {}]
    timeouts.watchRunner(runner)
    runner._deadline = new (class {
      startTime = clock.time
      timer = timeouts.setTimer(TIMERS, () => {}, 1000, [])
      exceeded() {}
      settle() {}
      remaining() {
        return this.endTime - clock.time
      }
    })()
    return () => runner._deadline.remaining()
  },
}

test.for([4, 5])('in Vitest %i, the time left comes from the deadline, however long it takes to read', (major) => {
  function read() {
    clock.time += 250
    return { left: 700 }
  }
  const timeLeft = START_TASK[major](() => ({ read, unref() {} }))
  clock.time += 600
  expect(timeLeft()).toBe(700)
})

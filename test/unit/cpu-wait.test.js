// The guarantees of the two readings, on a simulated machine.
import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { ANY_WORKER } from '../../plugin/timeline/readings.ts'
import { clock } from '../support/fake-clock.js'
import { Scheduler } from '../support/scheduler.js'
import { SEEDED } from '../support/world.js'

const between = (min, max) => fc.integer({ min, max })
const program = fc.array(fc.oneof(fc.record({ work: between(1, 150) }), fc.record({ sleep: between(1, 150) })), {
  minLength: 1,
  maxLength: 4,
})
const team = fc.array(program, { minLength: 1, maxLength: 5 })
const machine = fc.record({ cores: between(1, 4), spinners: between(0, 30), readEvery: between(5, 300) })
const FOR_EVER = [{ work: Infinity }]
const ROUNDING = 1e-6
const holds = (...args) => fc.assert(fc.property(...args), { ...SEEDED, numRuns: 150 })
const isDone =
  (...threads) =>
  () =>
    threads.every(({ steps }) => !steps.length)

function startAll(system, programs) {
  return programs.map((steps, at) => system.start(at ? `thread ${at}` : 'own', steps))
}

describe('guarantees', () => {
  test('an idle machine excuses nothing, however the team crowds itself', () =>
    holds(machine, team, (settings, programs) => {
      const system = new Scheduler({ ...settings, spinners: 0 })
      system.runUntil(isDone(...startAll(system, programs)))
      const { run, lenient, strict } = system.times
      expect([lenient, strict]).toEqual([run, run])
    }))

  test('no test is judged longer than its run time, nor shorter than its busiest thread needs', () =>
    holds(machine, team, (settings, programs) => {
      const system = new Scheduler(settings)
      const threads = startAll(system, programs)
      system.runUntil(isDone(...threads))
      const { run, lenient, strict } = system.times
      const times = [Math.max(...threads.map(({ totalCpu }) => totalCpu)) - ROUNDING, lenient, strict, run]
      expect(times).toEqual(times.toSorted((a, b) => a - b))
    }))

  test('a hang fails within twenty times its timeout', () =>
    holds(machine, between(0, 40), between(20, 100), (settings, busyThreads, timeout) => {
      const system = new Scheduler(settings)
      startAll(system, Array(busyThreads).fill(FOR_EVER))
      const deadline = system.world.deadline(timeout, Infinity, () => {}, system.startStretch())
      // The last look may come 40 ms late.
      system.pass(20 * timeout + 41)
      expect(deadline.result?.overrun).toBe('run')
    }))

  test('no test is judged shorter than one of its timers', () =>
    holds(machine, team, between(0, 200), between(10, 900), (settings, programs, before, length) => {
      const system = new Scheduler(settings)
      startAll(system, [FOR_EVER, ...programs])
      system.pass(before + length)
      system.fireTimer(before)
      expect(system.times.lenient).toBeGreaterThan(length - ROUNDING)
    }))

  test('a budget excuses no timer, request or animation', () =>
    holds(
      machine,
      team,
      fc.array(fc.tuple(between(0, 80), between(1, 200)), { maxLength: 8 }),
      (settings, programs, waits) => {
        const system = new Scheduler(settings)
        startAll(system, [FOR_EVER, ...programs])
        for (const [gap, length] of waits) {
          system.pass(gap)
          const deliver = system.cpu.waits.begin({ on: 'a request' })
          system.pass(length)
          deliver()
        }
        expect(system.times.strict).toBeGreaterThan(waits.reduce((sum, [, length]) => sum + length, -ROUNDING))
      },
    ))

  test("nor a Worker's or a child's sleep", () =>
    holds(
      machine,
      team,
      between(1, 900),
      fc.constantFrom('child 1', ANY_WORKER),
      (settings, programs, sleep, helper) => {
        const system = new Scheduler(settings)
        startAll(system, [FOR_EVER, ...programs])
        system.start('another', FOR_EVER, { helper: 'child 2' })
        const deliver = system.cpu.waits.begin({ on: 'a helper', helper })
        system.runUntil(isDone(system.start('child', [{ sleep }], { helper: 'child 1' })))
        deliver()
        expect(system.times.strict).toBeGreaterThan(sleep - ROUNDING)
      },
    ))
})

describe('with six threads spinning on two cores', () => {
  const busy = (settings) => new Scheduler({ spinners: 6, ...settings })
  const rounded = ({ times: { lenient, strict } }) => [lenient, strict].map((ms) => 10 * Math.round(ms / 10))

  test('a computation is judged by its own time, also in a child that the test awaits', () =>
    holds(between(50, 500), fc.boolean(), (work, isChild) => {
      const system = busy()
      const deliver = system.cpu.waits.begin({ on: 'a child process', helper: 'child 1' })
      system.runUntil(isDone(system.start('own', [{ work }], isChild && { helper: 'child 1' })))
      if (isChild) deliver()
      expect(system.times.strict).toBeCloseTo(work, -0.5)
    }))

  test('an interval sets no floor, and a budget names it', () => {
    const system = busy()
    system.start('own', FOR_EVER)
    system.pass(700)
    system.fireTimer(0, false)
    expect([...rounded(system), system.times.heldBackBy]).toEqual([200, 700, 'a timer'])
  })

  test('time that was not watched gives a budget no excuse', () => {
    const system = busy()
    system.cpu.waits.stop()
    system.start('own', FOR_EVER)
    system.pass(700)
    system.cpu.waits.watch()
    system.pass(700)
    expect(rounded(system)).toEqual([400, 900])
  })

  test('nor does a child that could not be read, as its work may be all the load there is', () => {
    const system = busy()
    system.cpu.begin('children')
    system.start('own', FOR_EVER)
    system.pass(700)
    expect(rounded(system)).toEqual([700, 700])
  })

  test.for([
    ['as it happens', (system) => system.world.open('blocking'), (system, span) => system.world.clock.close(span)],
    [
      'late',
      (system) => system.world.clock.addLateSource(() => [{ init: { kind: 'wasm' }, intervals: [[0, 700]] }]),
      () => {},
    ],
  ])('a wait inside a compile that is learnt of %s is not taken off twice', ([, begin, end]) => {
    const system = busy()
    const span = begin(system)
    system.runUntil(isDone(system.start('own', [{ work: 200 }])))
    end(system, span)
    system.pass(500)
    expect(rounded(system)).toEqual([500, 500])
  })

  test.for([
    ["a driver's compiles are excused as much as the run time", 'webgpu', 3, 6, undefined],
    ['until there are too many of them', 'webgpu', 11, 6, 'compile'],
    ['nothing is excused if the test did not wait', 'webgpu', 3, 0, 'compile'],
    ['nor is a declared compile, which may be a sleep', 'custom', 3, 6, 'compile'],
  ])('against compileTimeout, %s', ([, kind, count, spinners, wanted]) => {
    const system = busy({ spinners })
    const deadline = system.world.deadline(60_000, 1000, () => {}, system.startStretch())
    system.start('own', FOR_EVER)
    for (let i = 0; i < count; i++) {
      system.pass(400)
      const span = system.world.open('blocking', { kind })
      system.pass(400)
      system.world.clock.close(span)
    }
    expect(deadline.stop().overrun).toBe(wanted)
  })

  test('a compile that is stuck runs out of time at compileTimeout', () => {
    const system = busy()
    const deadline = system.world.deadline(60_000, 1000, () => {}, system.startStretch())
    system.runUntil(isDone(system.start('own', [{ work: 100 }])))
    system.world.open('background', { kind: 'webgpu', compileTimeout: 1000 })
    system.runUntil(() => deadline.result)
    expect(clock.time).toBeLessThan(2000)
  })
})

test.for([
  ['that other files use too is excused by the lenient reading alone', 'several files', [true, false]],
  ["that may be the test's own is not outside load", 'unknown', [false, false]],
])('on an idle machine, a crowd of threads %s', ([, worksFor, isExcused]) => {
  const system = new Scheduler()
  for (let i = 0; i < 6; i++) system.start(`pool ${i}`, FOR_EVER, { worksFor })
  system.runUntil(isDone(system.start('own', [{ work: 200 }])))
  const { run, lenient, strict } = system.times
  expect([lenient < run, strict < run]).toEqual(isExcused)
})

import fc from 'fast-check'
import { expect, test, vi } from 'vitest'
import { Recorder } from '../../plugin/clock/recorder.ts'
import { SEEDED, World } from '../support/world.js'

function withSource() {
  const [world, handed] = [new World(), []]
  const source = vi.fn(() => [
    { init: { kind: 'late', label: 'late', counting: 'never' }, intervals: handed.splice(0) },
  ])
  world.clock.addLateSource(source)
  return { world, handed, source }
}

test('a late span earns each ms once, and only within a stretch', () => {
  const interval = fc.tuple(fc.nat(70), fc.nat(20)).map(([start, length]) => [start, start + length])
  fc.assert(
    fc.property(
      fc.array(fc.boolean(), { minLength: 60, maxLength: 60 }),
      fc.array(interval),
      fc.nat(59),
      (compiling, late, from) => {
        const { world, handed } = withSource()
        let read
        compiling.forEach((isOpen, time) => {
          if (time === from) read = world.clock.stretch().settle
          const span = isOpen && world.open('foreground')
          world.pass(1)
          if (span) world.clock.close(span)
        })
        const earns = (isOpen, time) =>
          time >= from && (isOpen || late.some(([start, end]) => start <= time && time < end))
        for (const _ of ['once', 'again']) {
          handed.push(...late)
          expect(read().compile).toBe(compiling.filter(earns).length)
        }
      },
    ),
    SEEDED,
  )
})

test('a deadline asks before it fires, and then runs for what is left', () => {
  const { world, handed, source } = withSource()
  const expired = vi.fn()
  world.deadline(100, Infinity, expired)
  handed.push([10, 70])
  world.pass(99)
  expect(source).not.toHaveBeenCalled()
  world.pass(60)
  expect(expired).not.toHaveBeenCalled()
  world.pass(1)
  expect(expired).toHaveBeenCalledOnce()
})

test('one that was passed while the thread was blocked asks too, and a quick one never does', () => {
  const { world, handed, source } = withSource()
  expect(world.deadline(100, Infinity, () => {}).stop().overrun).toBeUndefined()
  expect(source).not.toHaveBeenCalled()
  const [long, short] = [100, 50].map((timeout) => world.deadline(timeout, Infinity, () => {}))
  world.pass(300, { busy: true })
  handed.push([0, 240])
  expect([long.stop().overrun, short.stop().overrun]).toEqual([undefined, 'run'])
})

test('the time that fetching evidence takes is credited to no stretch', () => {
  const world = new World()
  world.clock.addLateSource(() => world.clock.creditAsCompileTime('wasm', () => (world.pass(20), [])))
  const recorder = new Recorder(world.clock, { credits: () => true })
  world.pass(10)
  expect(recorder.stretch.settle()).toEqual({ wall: 10, compile: 0, run: 10 })
})

test('a recorder that credits other kinds gains nothing', () => {
  const { world, handed } = withSource()
  const recorder = new Recorder(world.clock, { credits: ({ kind }) => kind === 'other' })
  world.pass(10)
  handed.push([0, 10])
  expect(recorder.stretch.settle().compile).toBe(0)
})

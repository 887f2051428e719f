import fc from 'fast-check'
import { expect, test } from 'vitest'
import { SpanLog } from '../../plugin/run/span-log.ts'
import { SEEDED, World } from '../support/world.js'

const total = (items, key) => items.reduce((sum, item) => sum + Number(item[key]), 0)

test('a log keeps 200 spans, the costliest among them, and exact totals', () => {
  const log = new SpanLog()
  const costs = Array.from({ length: 5000 }, (_, id) => (id === 4000 ? 9999 : id % 7))
  costs.forEach((ms, id) =>
    log.add(
      { id, kind: 'custom', label: `label ${id}`, start: 0, end: ms, ms, counting: id % 2 ? 'never' : 'always' },
      ms,
    ),
  )
  const { spans, omitted } = log.toDetail(0, '/')
  expect(spans).toHaveLength(200)
  expect(spans.map(({ id }) => id)).toContain(4000)
  expect(omitted.length).toBeLessThan(60)
  expect(total(omitted, 'spans')).toBe(4800)
  expect(total(spans, 'counted') + total(omitted, 'count')).toBe(2500)
  expect(total([...spans, ...omitted], 'ms')).toBe(costs.reduce((a, b) => a + b))
})

test('the three longest spans since any time are known', () => {
  fc.assert(
    fc.property(
      fc.array(fc.integer({ min: 1, max: 50 }), { maxLength: 60, size: 'max' }),
      fc.nat(60),
      (lengths, since) => {
        const world = new World()
        world.startFile()
        function compile(length) {
          const span = world.open('blocking')
          world.pass(length)
          world.clock.close(span)
        }
        lengths.slice(0, since).forEach(compile)
        const start = ++world.time
        lengths.slice(since).forEach(compile)
        expect(world.file.longest.since(start).map((span) => span.end - span.start)).toEqual(
          lengths
            .slice(since)
            .toSorted((a, b) => b - a)
            .slice(0, 3),
        )
      },
    ),
    SEEDED,
  )
})

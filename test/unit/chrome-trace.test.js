import fc from 'fast-check'
import { expect, test } from 'vitest'
import { toChromeTrace } from '../../plugin/core.ts'
import { checkTrace } from '../support/trace-format.js'
import { SEEDED } from '../support/world.js'

const span = (id, start, end, rest) => ({ id, kind: 'custom', label: String(id), start, end, ...rest })

test('slices on one thread never cross, and none is lost or moved', () => {
  fc.assert(
    fc.property(fc.array(fc.tuple(fc.nat(30), fc.nat(30), fc.nat(12))), (rows) => {
      const spans = rows.map(([start, length, parent], id) =>
        span(id, start, start + length, parent < id && { parentId: parent }),
      )
      const slices = checkTrace(toChromeTrace(spans)).toSorted((a, b) => a.name - b.name)
      expect(slices.map(({ ts, dur }) => [ts, dur])).toEqual(
        rows.map(([start, length]) => [1000 * start, 1000 * length]),
      )
    }),
    SEEDED,
  )
})

test('a pass is drawn under its compile, and a mere neighbour beside it', () => {
  const { traceEvents } = toChromeTrace([span(1, 0, 10), span(2, 1, 3, { parentId: 1 }), span(3, 5, 6)])
  expect(traceEvents.map(({ tid }) => tid)).toEqual([1, 1, 2])
})

test('data that JSON cannot hold is left out', () => {
  const data = {}
  data.self = data
  const trace = JSON.parse(JSON.stringify(toChromeTrace([span(1, 0, 1, { data, error: new Error('bad') })])))
  expect(trace.traceEvents[0].args).toEqual({ error: 'bad' })
})

test('a track is used again once it is empty, among many that overlap', () => {
  const many = Array.from({ length: 100_000 }, (_, id) => span(id, id, id + 50_000))
  const tracks = toChromeTrace(many).traceEvents.map(({ tid }) => tid)
  expect([tracks[49_999], tracks[50_000], tracks.at(-1)]).toEqual([50_000, 1, 50_000])
})

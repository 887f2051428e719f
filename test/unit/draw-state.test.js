// A draw is timed as a compile only when its state is new, so the hash must change with the state and only with it.
import { expect, test } from 'vitest'
import { DrawState, formats } from '../../plugin/sources/webgl/draw-state.ts'

const TRIANGLES = 4
const hashAfter = (change, primitive = TRIANGLES) => {
  const state = new DrawState()
  change(state)
  return state.hashFor(primitive)
}
function drawInto(state, format) {
  const texture = {}
  formats.set(texture, format)
  state.bindTarget({})
  state.target.attachments.set(0, texture)
}

test('each setting gives another hash', () => {
  const changes = [
    () => {},
    (state) => state.fixed.set(1, 1),
    (state) => state.fixed.set(2, 1),
    (state) => state.vertices.set(0, 3),
    (state) => state.colorMask.setOne(1, 7),
    (state) => state.blends.setAll(1),
    (state) => (state.blends.setAll(1), state.blendFunc.setAll(5)),
    (state) => drawInto(state, 1),
    (state) => drawInto(state, 2),
  ]
  expect(new Set([...changes.map((change) => hashAfter(change)), hashAfter(() => {}, 0)]).size).toBe(changes.length + 1)
})

test.for([
  ['a setting that is put back', (state) => (state.fixed.set(1, 1), state.fixed.set(1, 0))],
  ['a blend function while blending is off', (state) => state.blendFunc.setAll(5)],
  [
    'a vertex array that is unbound again',
    (state) => (state.bindVertices({}), state.vertices.set(0, 3), state.bindVertices(null)),
  ],
])('%s gives the same', ([, change]) => expect(hashAfter(change)).toBe(hashAfter(() => {})))

test('so does another texture of the same format', () => {
  expect(hashAfter((state) => drawInto(state, 1))).toBe(hashAfter((state) => drawInto(state, 1)))
})

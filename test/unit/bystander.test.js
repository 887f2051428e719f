import { expect, test } from 'vitest'
import { startSpan } from '../../plugin/toolkit/provider/spans.ts'
import { World } from '../support/world.js'

test.for([
  ['ends before any other code runs', false, 30],
  ['lasts across an await', true, 0],
])("another test's startCompile() that %s", async ([, yields, compile]) => {
  const world = new World()
  const budget = world.clock.stretch(world.clock.openAccount({ admits: () => false, takesBlocking: true }))
  const span = startSpan(world.clock, {}, new Error())
  if (yields) await Promise.resolve()
  world.pass(30, { busy: true })
  span.end()
  expect(budget.read().compile).toBe(compile)
})

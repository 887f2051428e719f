// On a real snapshot of this process, since the graph depends on how V8 lays promises out.
import { text } from 'node:stream/consumers'
import { getHeapSnapshot } from 'node:v8'
import { expect, test } from 'vitest'
import { findAwaits } from '../../plugin/explain/awaits.ts'
import { findChain } from '../../plugin/explain/heap-graph.ts'

const inspector = { findAwaits: async (marker) => findChain(JSON.parse(await text(getHeapSnapshot())), marker) }
const resolvers = []
const lock = () => new Promise((resolve) => resolvers.push(resolve))

async function acquire() {
  await lock()
}
async function transfer() {
  await acquire().then(() => {})
}
async function unrelated() {
  await lock()
}
const namesIn = ({ suspended }) =>
  suspended.filter(({ script }) => script.includes('heap-graph.test')).map(({ name }) => name)

test('the chain has the functions that lead to the goal, innermost first, and the timers that would wake them', async () => {
  function hearOfEnd(promise) {
    const goal = () => promise
    void promise.then(goal)
    return goal
  }
  const goal = hearOfEnd(transfer())
  void unrelated()
  const chain = await findAwaits(inspector, { goal, callbacks: resolvers.toReversed() })
  expect([namesIn(chain), chain.wakers]).toEqual([['acquire', 'transfer'], [1]])
})

test('it can also lead to a function that is known by its name', async () => {
  async function setUpEverything() {
    await unrelated()
  }
  void setUpEverything()
  expect(namesIn(await findAwaits(inspector, { awaiter: 'setUpEverything' }))).toEqual(['unrelated', 'setUpEverything'])
})

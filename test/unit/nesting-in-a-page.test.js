import { expect, test } from 'vitest'
import { Nesting } from '../../plugin/clock/nesting.ts'

function page() {
  const nesting = new Nesting(false)
  const parents = {}
  async function scope(name, body = () => {}) {
    const item = { name, open: true, parent: nesting.current() }
    parents[name] = item.parent?.name
    await nesting.context.run(item, body)
    item.open = false
    nesting.context.leave()
  }
  return { scope, parents }
}
const turn = () => new Promise((resolve) => setImmediate(resolve))

test('scopes that follow one another nest rightly across awaits', async () => {
  const { scope, parents } = page()
  await scope('epoch', async () => {
    await scope('step', () => turn().then(() => scope('backward')))
    await scope('save')
  })
  await scope('report')
  expect(parents).toEqual({ epoch: undefined, step: 'epoch', backward: 'step', save: 'epoch', report: undefined })
})

test('after an await, what lies inside one of several scopes goes to their parent', async () => {
  const { scope, parents } = page()
  const branch = (name) =>
    scope(name, () => Promise.all([scope(`${name} early`), turn().then(() => scope(`${name} late`))]))
  await scope('all', () => Promise.all([branch('a'), branch('b')]))
  expect(parents).toMatchObject({
    'a': 'all',
    'b': 'all',
    'a early': 'a',
    'b early': 'b',
    'a late': 'all',
    'b late': 'all',
  })
})

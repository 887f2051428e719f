import { expect, test } from 'vitest'
import { GpuWorkList } from '../../plugin/clock/gpu-work.ts'

function setUp() {
  const finished = []
  const work = (name, more) => ({ mark: 0, finish: async () => finished.push(name), ...more })
  return { list: new GpuWorkList(), finished, work }
}

test('a budget waits once for the work since its mark, and not for earlier work', async () => {
  const { list, finished, work } = setUp()
  list.add(work('earlier'))
  const mark = list.mark()
  list.add(work('later'))
  await list.finish('all', mark)
  expect([finished, list.finish('all', mark)]).toEqual([['later'], undefined])
})

test('a wait for compiles leaves execution alone', async () => {
  const { list, finished, work } = setUp()
  list.add(work('kernel'))
  list.add(work('compile', { compiles: true }))
  await list.finish('compiles')
  expect(finished).toEqual(['compile'])
})

test('work that is added during a wait is still to be waited for', async () => {
  const { list, finished, work } = setUp()
  const queue = work('queue')
  list.add(queue)
  const wait = list.finish('all')
  list.add(queue)
  await wait
  await list.finish('all')
  expect(finished).toEqual(['queue', 'queue'])
})

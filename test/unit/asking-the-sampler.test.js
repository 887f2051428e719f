import { EventEmitter } from 'node:events'
import { afterEach, beforeEach, expect, test, vi } from 'vitest'
import { LinuxPages } from '../../plugin/host/cpu/linux-pages.ts'

const machine = { from: 0, to: 100, busy: 200, idle: 0 }
const NOTHING = { machine: [], threads: [] }
let thread, pages

beforeEach(() => {
  vi.useFakeTimers()
  thread = Object.assign(new EventEmitter(), { postMessage() {}, unref() {} })
  pages = new LinuxPages(thread, 2, async () => {})
  thread.emit('message', { samples: [] })
})
afterEach(() => void vi.useRealTimers())

test('a page gets its counts from a sampler that the load has held up', async () => {
  const counts = pages.countsSince('a', 0)
  vi.advanceTimersByTime(2000)
  thread.emit('message', { samples: [{ machine, threads: [] }] })
  expect((await counts).machine).toEqual([machine])
})

test('it goes on without them if the sampler is stuck', async () => {
  const counts = pages.countsSince('a', 0)
  vi.runAllTimers()
  expect(await counts).toEqual(NOTHING)
})

test('it does not wait for a sampler that has stopped', { timeout: 5000 }, async () => {
  const counts = pages.countsSince('a', 0)
  thread.emit('exit')
  expect([await counts, await pages.countsSince('a', 0), pages.seesWaits()]).toEqual([NOTHING, NOTHING, false])
})

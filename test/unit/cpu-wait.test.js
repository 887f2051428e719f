import { expect, test, vi } from 'vitest'
import { CpuWaitAccount } from '../../plugin/clock/cpu-wait/account.ts'
import { World } from '../support/world.js'

function machine() {
  const world = new World()
  const [own, driver, others] = [0, 0, 0].map(() => ({ cpu: 0, wait: 0 }))
  const reader = {
    cores: 2,
    ownThread: vi.fn(() => ({ ...own })),
    totalCpu: () => own.cpu + driver.cpu + others.cpu,
    driverThreads: () => new Map([['1', { ...driver }]]),
  }
  const cpu = (world.ledger.cpu = new CpuWaitAccount(reader, 0, 0))
  function pass(ms, used = {}) {
    for (const [thread, [ran, waited] = [0, 0]] of [
      [own, used.own],
      [driver, used.driver],
      [others, used.others],
    ]) {
      thread.cpu += ran
      thread.wait += waited
    }
    world.pass(ms, { busy: true })
  }
  const watch = (owner = {}) => world.ledger.stretch(undefined, owner)
  return { world, cpu, pass, watch, reader, read: watch() }
}

test.for([
  ['a wait for other processes counts', 400, { own: [100, 300] }, 300],
  ['a few ms do not', 100, { own: [92, 8] }, 0],
  ['nor a small share of a long run', 1000, { own: [970, 30] }, 0],
  ["nor a wait for the test's own threads", 400, { own: [100, 300], others: [700, 0] }, 0],
  ['where both take the cores, what its threads needed remains', 400, { own: [100, 300], others: [400, 0] }, 150],
  ['a driver that the test does not wait for earns nothing', 400, { driver: [100, 300] }, 0],
])('%s', ([, ms, used, wanted]) => {
  const { pass, read } = machine()
  pass(ms, used)
  expect(read().cpuWait).toBe(wanted)
})

test.for([
  ['a driver at work counts in the place of the poll', [100, 300], 300],
  ['one that did little does not', [5, 100], 200],
])('while the test waits for the GPU, %s', ([, driver, wanted]) => {
  const { cpu, pass, read } = machine()
  cpu.gpuWaits++
  pass(400, { own: [100, 200], driver })
  expect(read().cpuWait).toBe(wanted)
})

test('a wait inside a compile is taken off once, also where the compile is learnt of late', () => {
  const { world, pass, read } = machine()
  const late = [[400, 600]]
  world.bus.addLateSource(() => [{ init: { kind: 'late', label: '', counting: 'never' }, intervals: late.splice(0) }])
  const span = world.open('blocking')
  pass(400, { own: [100, 300] })
  world.bus.close(span)
  pass(200, { own: [50, 150] })
  pass(500)
  expect(read('settled')).toEqual({ wall: 1100, compile: 600, run: 500, cpuWait: 0 })
})

test('while tests overlap, a wait is that of one of them and of its suite', () => {
  const { cpu, pass, watch } = machine()
  const suite = {}
  const owners = [{ parent: suite }, { parent: suite }, suite]
  const reads = owners.map(watch)
  cpu.setEarner(owners[0])
  pass(400, { own: [100, 300] })
  expect(reads.map((read) => read().cpuWait)).toEqual([300, 0, 300])
})

test('quick tests share a reading', () => {
  const { pass, watch, reader } = machine()
  for (let ms = 0; ms < 100; ms++, pass(1)) for (let i = 0; i < 10; i++) watch()()
  expect(reader.ownThread.mock.calls.length).toBeLessThan(30)
})

import { describe, expect, test } from 'vitest'
import { apartFrom } from '../../plugin/clock/cpu-wait/requests.ts'
import { spinDetector } from '../../plugin/clock/cpu-wait/spins.ts'
import { countCores } from '../../plugin/host/cpu/cores.ts'
import { Machine } from '../support/machine-counts.js'

const SIX_CHILDREN = Object.fromEntries([1, 2, 3, 4, 5, 6].map((id) => [id, [100, 1100]]))
const TWENTY_CHORES = Object.fromEntries(Array.from({ length: 20 }, (_, id) => [id, [1, 9]]))

test.for([
  ["the test's own thread", 400, { own: [100, 300] }, {}, 300],
  ['a child', 400, { child: [100, 300] }, {}, 300],
  ['threads that hand work to each other', 400, { own: [50, 150], child: [50, 150] }, {}, 300],
  ['threads side by side, once', 400, { own: [100, 300], worker: [100, 300] }, {}, 300],
  [
    "and as much beside a page's request for its counts, which is all wait",
    500,
    { own: [100, 300], worker: [100, 300], request: [0, 100] },
    {},
    400,
  ],
  [
    'not the work of threads that take turns beside such a request',
    500,
    { own: [50, 150], child: [50, 150], gc: [0.1, 390], request: [0, 100] },
    {},
    400,
  ],
  ['more children than cores, down to their CPU time per core', 1200, SIX_CHILDREN, {}, 900],
  [
    'a helper that starves, for no more than the thread that it helps',
    400,
    { own: [100, 300], gc: [0.1, 390] },
    {},
    300,
  ],
  ['not a few ms', 100, { own: [92, 8] }, {}, 0],
  ['not a small share of a long run', 1000, { own: [970, 30] }, {}, 0],
  ['not a team that crowds itself', 400, { own: [200, 100], pool: [300, 100], v8: [100, 50] }, { outside: 20 }, 0],
  ['not a hang', 400, {}, {}, 0],
  ['and never all of the time', 400, { own: [0.1, 399.9] }, {}, 380],
])('the wait that is excused: %s', ([, ms, threads, others, wanted]) => {
  const machine = new Machine()
  machine.pass(ms, threads, others)
  expect(machine.cpuWait).toBe(wanted)
})

test('threads that pass clicks along and wait for each other are not taken to work side by side', () => {
  // Recorded beside one spinning process. On an idle machine the same clicks took 510 ms.
  const threads = { vitest: [109, 90], own: [98, 251], browser: [69, 122], io: [46, 52], pageIo: [37, 76] }
  const helpers = { v8: [25, 26], pipe: [19, 150], compositor: [20, 60], display: [15, 40], gpu: [30, 76] }
  const machine = new Machine()
  machine.pass(583, { ...threads, ...helpers }, { outside: 520 })
  expect(583 - machine.cpuWait).toBeGreaterThan(0.85 * 510)
  expect(machine.cpuWait).toBeGreaterThan(0)
})

test.for([
  ['its poll is no work', 10_000, {}, 380],
  ['JS that runs meanwhile is', 1, {}, 298],
  ['and on an idle machine the poll is nobody else', 10_000, { outside: 0 }, 0],
])('while a test waits for a driver that waits for a core, %s', ([, loops, others, wanted]) => {
  const machine = new Machine()
  const end = machine.world.ledger.beginWait('software')
  machine.pass(400, { own: [100, 300, loops], driver: [20, 380] }, others)
  end()
  expect(machine.cpuWait).toBe(wanted)
})

test('short turns of the loop are work while no driver is awaited', () => {
  const machine = new Machine()
  machine.pass(400, { own: [100, 300, 10_000], driver: [20, 380] })
  expect(machine.cpuWait).toBe(298)
})

test.for([300, 1100])('work that has waited %i ms does not excuse the idle time after it', (wait) => {
  const machine = new Machine()
  machine.pass(100 + wait, { own: [100, wait], gc: [0.1, 90 + wait] })
  machine.pass(100 + wait)
  expect(machine.cpuWait).toBe(wait)
})

test('under a quota of half a core, work takes twice its CPU time on an idle machine', () => {
  const machine = new Machine(0.5)
  machine.pass(400, { own: [100, 300] })
  expect(machine.cpuWait).toBe(200)
})

test.for([
  ['fired', { to: 350, wasCleared: () => false }, 50],
  ['was cleared', { to: 350, wasCleared: () => true }, 300],
  ['the test had set before', { from: -500, to: 350, wasCleared: () => false }, 50],
  ['is older than the test', { from: -2000, to: 350, wasCleared: () => false }, 300],
  ['has yet to fire', { to: 900, wasCleared: () => false }, 300],
  ["is another test's", { to: 350, wasCleared: () => false, owner: {} }, 300],
])('beside a timer that %s', ([, sleep, wanted]) => {
  const [machine, owner] = [new Machine(), { start: -1000 }]
  const read = machine.watch(owner)
  machine.account.noteSleep({ from: 0, owner, ...sleep })
  machine.pass(400, { own: [100, 300] })
  expect(Math.round(read().cpuWait)).toBe(wanted)
})

test.for([
  ['keeps the excuse for the work that it polls', 100, { child: [100, 300] }, 300],
  ['and for work that threads hand to each other', 50, { page: [25, 75], network: [25, 75], server: [50, 150] }, 300],
  ['is not excused for threads that only wake up', 50, { compositor: [2, 200], request: [0, 150] }, 0],
  ['nor for many small chores', 50, TWENTY_CHORES, 0],
])('a chain of timers %s', ([, interval, threads, wanted]) => {
  const [machine, owner] = [new Machine(), { start: 0 }]
  const read = machine.watch(owner)
  for (let from = 0; from < 400; from += interval) {
    machine.account.noteSleep({ from, to: from + interval, owner, wasCleared: () => false })
  }
  machine.pass(400, threads)
  expect(read().cpuWait).toBeCloseTo(wanted)
})

test.for([
  [250, 750],
  [500, 0],
])('beside steady work, a chain of timers of %i ms is excused %i ms', ([interval, wanted]) => {
  const [machine, owner] = [new Machine(), { start: 0 }]
  const read = machine.watch(owner)
  for (let from = 0; from < 1000; from += interval) {
    machine.account.noteSleep({ from, to: from + interval, owner, wasCleared: () => false })
  }
  machine.pass(1000, { child: [250, 750] })
  expect(read().cpuWait).toBeCloseTo(wanted)
})

test('of the timers that guard calls, only the longest is a floor', () => {
  const [machine, owner] = [new Machine(), { start: 0 }]
  const read = machine.watch(owner)
  for (const from of [0, 300, 600]) {
    machine.account.noteSleep({ from, to: from + 400, owner, wasCleared: () => false, isGuard: true })
  }
  machine.pass(1000, { child: [250, 750] })
  expect(read().cpuWait).toBeCloseTo(600)
})

describe('a deadline of 300 ms, with 300 ms of the first 400 excused,', () => {
  function expiryBeside(timer, lookTakes = 0) {
    const [machine, owner] = [new Machine(), { start: 0 }]
    const { world } = machine
    let expiredAt
    world.deadline(300, Infinity, () => (expiredAt = world.time), owner)
    machine.account.noteSleep({ owner, wasCleared: () => false, ...timer })
    machine.pass(400, { own: [100, 300] })
    const { waitIn } = machine.account
    machine.account.waitIn = (...args) => ((world.time += lookTakes), waitIn.apply(machine.account, args))
    while (!expiredAt) world.pass(1)
    return expiredAt
  }

  test.for([
    ['expires just before a sleep ends that is longer than it', { from: 0, to: 500 }, 495],
    ['goes on after a shorter one', { from: 300, to: 500 }, 600],
    ['and after a timer that is cleared', { from: 0, to: 500, wasCleared: () => true }, 600],
  ])('%s', ([, timer, wanted]) => {
    expect(expiryBeside(timer)).toBe(wanted)
  })

  test('expires in the same turn if such a sleep ends during a look', () => {
    expect(expiryBeside({ from: 0, to: 420 }, 30)).toBe(401 + 3 * 30)
  })
})

test('a wait inside a compile is taken off once, also where the compile is learnt of late', () => {
  const machine = new Machine()
  const { world } = machine
  const late = [[400, 600]]
  world.bus.addLateSource(() => [{ init: { kind: 'late', label: '', counting: 'never' }, intervals: late.splice(0) }])
  const span = world.open('blocking')
  machine.pass(400, { own: [100, 300] })
  world.bus.close(span)
  machine.pass(200, { own: [50, 150] })
  machine.pass(500)
  expect(machine.read('settled')).toMatchObject({ wall: 1100, compile: 600, run: 500, cpuWait: 0 })
})

describe('of 100 ms between compiles that are learnt of late', () => {
  const steps = [0, 100, 200, 300]
  const intervals = steps.map((start) => [start, start + 75])
  const occupied = steps.map((start) => [start + 75, start + 100])

  test.for([
    ['work keeps its share of the wait', { own: [100, 300] }, {}, 75],
    ['work that did not wait is judged', { own: [400, 0], helper: [100, 300] }, {}, 0],
    ['a thread that was occupied has its share from the time that it was awake', { own: [40, 160] }, { occupied }, 80],
    ['a kernel is not excused for a thread that only woke up', { own: [40, 160], driver: [400, 0] }, {}, 0],
  ])('%s', ([, threads, gaps, wanted]) => {
    const machine = new Machine()
    const spans = [{ init: { kind: 'late', label: '', counting: 'never' }, intervals, ...gaps }]
    machine.world.bus.addLateSource(() => spans.splice(0))
    machine.pass(400, threads, { sleepsSoundly: true })
    expect(machine.read('settled')).toMatchObject({ compile: 300, run: 100, cpuWait: wanted })
  })
})

test("JS that never pauses beside another page's compile is judged by its own work, and not by the compile's", () => {
  const machine = new Machine()
  const spans = [{ init: { kind: 'late', label: '', counting: 'never' }, intervals: [], occupied: [[0, 400]] }]
  machine.world.bus.addLateSource(() => spans.splice(0))
  machine.pass(400, { own: [50, 350], driver: [150, 250] })
  expect(machine.cpuWait).toBe(350)
})

test.for([
  ['is excused its share of the wait', [100, 300], 75],
  ['is judged if the thread did not wait', [400, 0], 0],
])('JS beside a background compile %s', ([, own, wanted]) => {
  const machine = new Machine()
  machine.world.open('background')
  machine.pass(400, { own }, { free: 300 })
  expect(machine.read('settled')).toMatchObject({ compile: 300, run: 100, cpuWait: wanted })
})

test.for([
  ["the compile's own work does not shrink that share", { own: [100, 300], driver: [250, 150] }, {}, 75],
  ["the compile's waits do not add to it", { own: [400, 0], driver: [100, 300] }, {}, 0],
  [
    'a thread that sleeps soundly has it from the time that it was awake',
    { own: [40, 160] },
    { sleepsSoundly: true },
    80,
  ],
  ['any other may have waited as it woke up, so it has less', { own: [40, 160] }, {}, 40],
  ['a sound sleeper that was blocked gets no more than its wait', { own: [5, 20] }, { sleepsSoundly: true }, 20],
  ['an idle machine gives none', { own: [100, 300], driver: [400, 0] }, { outside: 0 }, 0],
])('of 100 ms beside a background compile, %s', ([, threads, marks, wanted]) => {
  const machine = new Machine()
  machine.world.open('background')
  machine.pass(400, threads, { free: 300, ...marks })
  expect(machine.cpuWait).toBe(wanted)
})

test.for([
  ['hardware', 0],
  ['software', 300],
])("while a %s GPU works, the threads' wait of 300 ms excuses %i", ([what, wanted]) => {
  const machine = new Machine()
  const end = machine.world.ledger.beginWait(what)
  machine.pass(400, { own: [100, 300] })
  end()
  expect(machine.cpuWait).toBe(wanted)
})

test.for([
  ['a process that pages share', { shared: true }],
  ["a helper of Vitest's thread", { helpsVitest: true }],
])('%s counts only while this page has asked something of it', ([, marks]) => {
  const machine = new Machine()
  machine.pass(400, { thread: [100, 300] }, marks)
  expect(machine.cpuWait).toBe(0)
  const end = machine.world.ledger.beginWait('command')
  machine.pass(400, { thread: [100, 300] }, marks)
  end()
  expect(machine.cpuWait).toBe(300)
})

test("the work of a helper of Vitest's thread does not make an idle machine look busy", () => {
  const machine = new Machine()
  machine.pass(400, { own: [300, 100], collector: [400, 0, 0, { helpsVitest: true }] }, { outside: 0 })
  expect(machine.cpuWait).toBe(0)
})

describe('while tests overlap', () => {
  test.for([
    ['the thread waits for the test whose code ran', 'own', [300, 0, 300]],
    ['a child waits for those that have started one', 'child', [0, 300, 300]],
  ])('%s, and for their suite', ([, thread, wanted]) => {
    const [machine, suite] = [new Machine(), {}]
    const owners = [{ parent: suite }, { parent: suite }, suite]
    const reads = owners.map((owner) => machine.watch(owner))
    machine.account.setEarner({ owner: owners[0] })
    machine.account.noteStarter(owners[1])
    machine.pass(400, { [thread]: [100, 300] })
    expect(reads.map((read) => Math.round(read().cpuWait))).toEqual(wanted)
  })
})

test('it knows whether the machine had an idle core', () => {
  const machine = new Machine()
  machine.pass(400, {}, { outside: 400 })
  machine.pass(400)
  expect([0, 400].map((from) => machine.account.hadNoIdleCore({ from, to: from + 400 }))).toEqual([false, true])
})

test.for([
  ['no quota', { '/sys/fs/cgroup/cpu.max': 'max 100000' }, 8],
  ["the container's", { '/sys/fs/cgroup/cpu.max': '150000 100000\n' }, 1.5],
  ["an outer group's", { '/proc/self/cgroup': '0::/a/b\n', '/sys/fs/cgroup/a/cpu.max': '50000 100000' }, 0.5],
  [
    'one of the first version',
    {
      '/proc/self/cgroup': '2:cpuset:/\n1:cpu,cpuacct:/a\n0::/\n',
      '/sys/fs/cgroup/cpu/a/cpu.cfs_quota_us': '200000\n',
      '/sys/fs/cgroup/cpu/a/cpu.cfs_period_us': '100000\n',
    },
    2,
  ],
])('the cores under %s', ([, files, wanted]) => expect(countCores((path) => files[path], 8)).toBe(wanted))

describe('a loop that only reads the clock', () => {
  test('is not excused and counts as work, while the work beside it is excused', () => {
    const machine = new Machine()
    machine.account.noteSpin(400)
    machine.pass(400, { own: [100, 300] })
    machine.pass(400, { own: [100, 300] })
    expect(machine.cpuWait).toBe(300)
    expect(machine.account.workIn({ from: 0, to: 800 }).own).toBe(500)
  })

  /** Each step is `[ms, reads]`, or `'return'` to the event loop. */
  async function spunIn(steps) {
    let [time, total] = [0, 0]
    const read = spinDetector(
      (ms) => (total += ms),
      () => time,
    )
    for (const step of steps) {
      if (step === 'return') await Promise.resolve()
      else for (let left = step[1]; left > 0; left--, read()) time += step[0] / step[1]
    }
    return Math.round(total / 10) * 10
  }
  const SPIN = [20, 100_000]

  test.for([
    ['while it has no core', [SPIN, [100, 1], SPIN], 140],
    ['but not after its last turn', [SPIN, [100, 1]], 20],
    ['nor across long work', [SPIN, [400, 1], SPIN], 40],
    ['nor across other tasks', [SPIN, 'return', [100, 1], SPIN], 40],
    ['and work that reads the clock as it goes does not', [[300, 100_000]], 0],
  ])('spins %s', async ([, steps, wanted]) => expect(await spunIn(steps)).toBe(wanted))
})

test.for([
  ["a driver's compiles are excused as much as the run time", 'webgpu', 3, [100, 300], undefined],
  ['until there are too many of them', 'webgpu', 11, [100, 300], 'compile'],
  ['nothing is excused if the test did not wait', 'webgpu', 3, [400, 0], 'compile'],
  ['nor is a declared compile, which may be a sleep', 'custom', 3, [100, 300], 'compile'],
])('against compileTimeout, %s', ([, kind, count, own, wanted]) => {
  const machine = new Machine()
  const { world } = machine
  const deadline = world.deadline(60_000, 1000, () => {}, {})
  for (let i = 0; i < count; i++) {
    machine.pass(400, { own })
    const span = world.open('blocking', { kind })
    machine.pass(400, { own })
    world.bus.close(span)
  }
  expect(deadline.stop().overrun).toBe(wanted)
})

test('a compile that is stuck on a busy machine runs out of time at compileTimeout', () => {
  const machine = new Machine()
  const { world } = machine
  const expired = []
  world.deadline(60_000, 1000, () => expired.push(world.time), {})
  machine.pass(400, { own: [100, 300] })
  world.open('background', { kind: 'webgpu', compileTimeout: 1000 })
  world.pass(5000)
  expect(expired).toHaveLength(1)
  expect(expired[0]).toBeLessThan(2000)
})

test('a deadline asks for no evidence while the wait that it knows of keeps its limit', () => {
  const machine = new Machine()
  const { world } = machine
  const [asked, expired] = [[], []]
  world.bus.addLateSource(() => (asked.push(world.time), []))
  world.deadline(300, Infinity, () => expired.push(world.time), {})
  machine.pass(400, { own: [100, 300] })
  world.pass(300)
  expect({ asked, expired }).toEqual({ asked: [600], expired: [600] })
})

test.for([
  ['a usage that is over by then stays', { from: 0, to: 100, wait: 80 }, [{ from: 0, to: 100, wait: 80 }]],
  ['one inside it goes', { from: 110, to: 130, wait: 15 }, []],
  ['one that reaches into it loses that much wait', { from: 50, to: 130, wait: 40 }, [{ from: 50, to: 100, wait: 10 }]],
  ["but for the page's own", { thread: 'own', from: 50, to: 130, wait: 40 }, [{ from: 50, to: 100, wait: 40 }]],
  ['and so does one that began in it', { thread: 'own', from: 130, to: 200, wait: 15 }, [{ from: 150, wait: 0 }]],
])("at a page's request for its counts, %s", ([, usage, wanted]) => {
  expect(apartFrom({ from: 100, to: 150 }, { thread: 'browser', cpu: 1, ...usage })).toMatchObject(wanted)
})

test.for([
  ["the page's own thread loses its share", { thread: 'own', cpu: 8 }, 4],
  ['so does one that the request passes through', { relays: true, cpu: 8 }, 4],
  ['but no more than a request can take', { thread: 'own', cpu: 45 }, 40],
  ["a Worker's work stays whole", { cpu: 8 }, 8],
])("of the CPU time around a page's request for its counts, %s", ([, usage, cpu]) => {
  const around = { thread: 'other', from: 50, to: 150, wait: 0, ...usage }
  expect(apartFrom({ from: 100, to: 150 }, around)).toMatchObject([{ cpu }])
})

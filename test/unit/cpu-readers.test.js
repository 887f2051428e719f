// The readers of CPU wait, on a system whose counts the test makes up.
import os from 'node:os'
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest'
import { countDown } from '../../fixtures/support/time.js'
import { bus } from '../../plugin/clock/bus.ts'
import { whileBlocked } from '../../plugin/clock/cpu-wait/blocking.ts'
import { LinuxReader } from '../../plugin/clock/cpu-wait/linux.ts'
import { PortableReader } from '../../plugin/clock/cpu-wait/portable.ts'
import { processTimes } from '../../plugin/clock/cpu-wait/proc.ts'
import { watchNodeTimers, watchPageTimers } from '../../plugin/clock/cpu-wait/sleeps.ts'
import { countCpuWaitInNode } from '../../plugin/clock/cpu-wait/switch-on.ts'
import { files, timeOrigin, timers } from '../../plugin/platform/realm.ts'
import { clock } from '../support/fake-clock.js'

afterEach(() => void vi.restoreAllMocks())

const SETTINGS = { reader: 'linux', cores: 2, commonThreads: [], logFolder: '/logs' }
const TASKS = `/proc/${process.pid}/task`
const VERDICT = { from: 0, to: Infinity }

const schedstat = (cpu, wait, turns = 10) => `${cpu * 1e6} ${wait * 1e6} ${turns}\n`
const byThread = ({ threads }) => Object.fromEntries(threads.map(({ thread, cpu, wait }) => [thread, [cpu, wait]]))

function setProcessCpu(ms) {
  const read = (before) => ({ user: before ? 0 : setProcessCpu.ms * 1000, system: 0 })
  setProcessCpu.ms = ms
  vi.spyOn(process, 'cpuUsage').mockImplementation(read)
}

/** Puts these texts in the place of the file system. Returns them, to be changed, and the files that are open. */
function fakeProc(more = {}) {
  const texts = {
    '/proc/thread-self/schedstat': schedstat(1, 0, 0),
    '/proc/stat': 'cpu  0 0 0 0 0 0 0 0 0 0\ncpu0 0',
    '/proc/loadavg': '0.1 0.1 0.1 1/100 77',
    ...more,
  }
  const opened = new Map()
  let nextFile = 100
  vi.spyOn(files, 'openSync').mockImplementation((path, mode) => {
    if (mode === 'w') texts[path] = ''
    if (texts[path] === undefined) throw new Error('ENOENT')
    opened.set(++nextFile, path)
    return nextFile
  })
  vi.spyOn(files, 'closeSync').mockImplementation((file) => opened.delete(file))
  vi.spyOn(files, 'fstatSync').mockImplementation((file) => ({ size: texts[opened.get(file)].length }))
  vi.spyOn(files, 'readSync').mockImplementation((file, into, _, __, from) =>
    into.write(texts[opened.get(file)].slice(from)),
  )
  vi.spyOn(files, 'readdirSync').mockImplementation(() =>
    Object.keys(texts).flatMap((path) => (path.startsWith(TASKS) ? [path.split('/')[4]] : [])),
  )
  setProcessCpu(0)
  return { texts, opened }
}

function readAfter(reader, ms, verdictOn) {
  clock.pass(ms)
  return reader.read(clock.time, verdictOn)
}

describe('on Linux', () => {
  test('each thread has what it gained, and the CPU time of threads that have ended is not lost', () => {
    const { texts } = fakeProc({ [`${TASKS}/2/schedstat`]: schedstat(5, 5), [`${TASKS}/3/schedstat`]: schedstat(9, 9) })
    const reader = new LinuxReader(SETTINGS)
    texts['/proc/thread-self/schedstat'] = schedstat(101, 300)
    texts[`${TASKS}/2/schedstat`] = schedstat(25, 65)
    texts[`${TASKS}/4/schedstat`] = schedstat(10, 30)
    texts['/proc/stat'] = 'cpu  60 0 10 6 4 0 0 0 0 0\n'
    setProcessCpu(150)
    const counts = readAfter(reader, 400)
    expect(byThread(counts)).toEqual({ own: [100, 300], 2: [20, 60], 4: [10, 30], unseen: [20, 0] })
    expect(counts.machine).toMatchObject([{ busy: 700, idle: 100 }])
  })

  test.for([
    ['a thread that had work is excused what the host stole', 30, (pass) => pass(), 300],
    ['but no more than was stolen', 10, (pass) => pass(), 100],
    ['and a blocked one nothing', 30, whileBlocked, 0],
  ])('%s', ([, stolenTicks, during, wanted]) => {
    const { texts } = fakeProc()
    const reader = new LinuxReader(SETTINGS)
    during(() => clock.pass(400))
    texts['/proc/thread-self/schedstat'] = schedstat(101, 0)
    texts['/proc/stat'] = `cpu  10 0 0 0 0 0 0 ${stolenTicks} 0 0\n`
    expect(byThread(readAfter(reader, 0)).own[1]).toBeCloseTo(wanted)
  })

  test("the wait for the plugin's own tick is not the test's", () => {
    const { texts } = fakeProc()
    const reader = new LinuxReader(SETTINGS)
    texts['/proc/thread-self/schedstat'] = schedstat(2, 8, 1)
    let counts
    reader.tick(() => (counts = readAfter(reader, 100)))
    expect(byThread(counts).own).toEqual([1, 0])
  })

  test('the wait of a thread that has only just got a core is kept', () => {
    const { texts } = fakeProc({ [`${TASKS}/2/schedstat`]: schedstat(5, 5) })
    const reader = new LinuxReader(SETTINGS)
    texts[`${TASKS}/2/schedstat`] = schedstat(5, 45)
    expect(byThread(readAfter(reader, 50))[2]).toEqual([0, 40])
  })

  test.for([
    ['waits as that thread did', schedstat(100, 300), 10, 30],
    ['does not wait if that thread did not', schedstat(100, 0), 10, 0],
    ['takes no longer than the time that has passed', schedstat(100, 300), 80, 20],
  ])('the last work of a thread that has ended %s', ([, counts, cpu, wait]) => {
    const { texts } = fakeProc({ [`${TASKS}/2/schedstat`]: counts })
    const reader = new LinuxReader(SETTINGS)
    delete texts[`${TASKS}/2/schedstat`]
    setProcessCpu(cpu)
    expect(byThread(readAfter(reader, 100))[2]).toEqual([cpu, wait])
  })

  test('quick tests share a reading', () => {
    fakeProc()
    const reader = new LinuxReader(SETTINGS)
    expect([readAfter(reader, 2), readAfter(reader, 3)].map(Boolean)).toEqual([false, true])
  })

  test("a verdict takes the children's counts once, and leaves a half-written line for the next", () => {
    const { texts } = fakeProc()
    const reader = new LinuxReader(SETTINGS)
    reader.followChildren()
    const line = (thread) => JSON.stringify([{ thread, from: timeOrigin, to: timeOrigin + 9, cpu: 2, wait: 7 }])
    const log = `/logs/${process.pid}-${process.pid}-77`
    texts[log] += `${line('first')}\n${line('second').slice(0, 20)}`
    expect(Object.keys(byThread(readAfter(reader, 10, VERDICT)))).toEqual(['first', 'own', 'unseen'])
    texts[log] += `${line('second').slice(20)}\n`
    expect(readAfter(reader, 0, VERDICT).threads).toEqual([{ thread: 'second', from: 0, to: 9, cpu: 2, wait: 7 }])
  })

  test.for([
    ['counts', {}, true],
    ['is hidden', { '/proc/stat': undefined }, false],
    ['gives zeros', { '/proc/thread-self/schedstat': '0 0 0\n' }, false],
  ])('where /proc %s, no file is left open', ([, texts, isCounted]) => {
    const { opened } = fakeProc(texts)
    const stop = countCpuWaitInNode(SETTINGS)
    expect(Boolean(bus.ledger.cpu)).toBe(isCounted)
    stop()
    expect([opened.size, bus.ledger.cpu]).toEqual([0, undefined])
  })

  test("a process's name may hold spaces and brackets", () => {
    expect(processTimes('7 (a) b (c) S 1 7 7 0 -1 0 0 0 0 0 3 1 20 5 20 0')).toEqual({ own: 40, reaped: 250 })
  })
})

describe('elsewhere', () => {
  function fakeSystem({ hasThreadCpu = true } = {}) {
    const totals = { cpu: 0, busy: 0, idle: 0 }
    const real = process.threadCpuUsage
    process.threadCpuUsage = hasThreadCpu ? () => ({ user: totals.cpu * 1000, system: 0 }) : undefined
    onTestFinished(() => void (process.threadCpuUsage = real))
    vi.spyOn(os, 'cpus').mockImplementation(() => [
      { times: { user: totals.busy, nice: 0, sys: 0, idle: totals.idle } },
    ])
    setProcessCpu(0)
    return totals
  }

  test.for([
    ['a thread that had work waited for the rest of the time', {}, { busy: 400 }, 300],
    ['not while a core was idle', {}, { busy: 100, idle: 300 }, 0],
    ["nor where Node does not give a thread's CPU time", { hasThreadCpu: false }, { busy: 400 }, 0],
  ])('%s', ([, system, machine, wanted]) => {
    const totals = fakeSystem(system)
    const reader = new PortableReader()
    Object.assign(totals, { cpu: 100, ...machine })
    expect(byThread(readAfter(reader, 400)).own[1]).toBeCloseTo(wanted)
  })

  test("a Worker's idle time is no wait", async () => {
    const totals = fakeSystem()
    const reader = new PortableReader()
    const performance = { eventLoopUtilization: () => ({ idle: 100 }) }
    reader.followWorker({ threadId: 1, performance, cpuUsage: async () => ({ user: 50_000, system: 0 }) })
    totals.busy = 400
    reader.tick(() => readAfter(reader, 400))
    await Promise.resolve()
    expect(byThread(readAfter(reader, 20))['worker 1']).toEqual([50, 250])
  })
})

describe.for([
  ['Node', watchNodeTimers],
  ['a page', watchPageTimers],
])('in %s', ([, watch]) => {
  /** The function returned gives the ms of each timer that counts so far. */
  function watchSleeps() {
    const sleeps = []
    bus.ledger.cpu = { noteSleep: (sleep) => sleeps.push(sleep) }
    const stop = watch()
    onTestFinished(() => {
      stop()
      bus.ledger.cpu = undefined
    })
    return () => sleeps.filter((sleep) => !sleep.wasCleared()).map(({ from, to }) => Math.round(to - from))
  }

  test("a test's timer is a sleep, unless it is short, cleared or the plugin's", () => {
    const counted = watchSleeps()
    const handles = [setTimeout(() => {}, 500), setTimeout(() => {}, 5), timers.setTimeout(() => {}, 600)]
    clearTimeout(setTimeout(() => {}, 700))
    AbortSignal.timeout(800)
    expect(counted()).toEqual([500, 800])
    for (const handle of handles) clearTimeout(handle)
  })

  test('so is a long interval that stops itself, and no other', async () => {
    const counted = watchSleeps()
    const heartbeat = setInterval(() => {}, 255)
    await Promise.all([countDown(2, 260), countDown(2, 250)])
    clearInterval(heartbeat)
    expect(counted()).toEqual([520])
  })
})

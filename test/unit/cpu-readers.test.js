// The readers of CPU wait, on a system whose counts the test makes up.
import os from 'node:os'
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest'
import { Clock } from '../../plugin/clock/clock.ts'
import { LinuxReader } from '../../plugin/cpu/readers/linux.ts'
import { PortableReader } from '../../plugin/cpu/readers/portable.ts'
import { processTimes, Tail } from '../../plugin/cpu/readers/proc.ts'
import { countCpuWaitInNode } from '../../plugin/cpu/node.ts'
import { Patches } from '../../plugin/util/patch.ts'
import { files } from '../../plugin/util/files.ts'
import { Activity } from '../../plugin/sources/activity/activity.ts'
import { clock } from '../support/fake-clock.js'

afterEach(() => void vi.restoreAllMocks())

const SETTINGS = { reader: 'linux', cores: 2, commonThreads: [] }
const TASKS = `/proc/${process.pid}/task`
const alwaysActive = () => clock.time

const schedstat = (cpu, wait) => `${cpu * 1e6} ${wait * 1e6} 10\n`
const byThread = ({ threads }) => Object.fromEntries(threads.map(({ thread, cpu, wait }) => [thread, [cpu, wait]]))

function setProcessCpu(ms) {
  const read = (before) => ({ user: before ? 0 : setProcessCpu.ms * 1000, system: 0 })
  setProcessCpu.ms = ms
  vi.spyOn(process, 'cpuUsage').mockImplementation(read)
}

/** Puts these texts in the place of the file system. Returns them, to be changed, and the files that are open. */
function fakeProc(more = {}) {
  const texts = {
    '/proc/thread-self/schedstat': schedstat(1, 0),
    '/proc/stat': 'cpu  0 0 0 0 0 0 0 0 0 0\ncpu0 0',
    '/proc/loadavg': '0.1 0.1 0.1 1/100 77',
    ...more,
  }
  const opened = new Map()
  let nextFile = 100
  vi.spyOn(files, 'openSync').mockImplementation((path) => {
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

function readAfter(reader, ms) {
  clock.pass(ms)
  return reader.read(false)
}

describe('on Linux', () => {
  test('each thread has what it gained, and the CPU time of threads that have ended is not lost', () => {
    const { texts } = fakeProc({ [`${TASKS}/2/schedstat`]: schedstat(5, 5), [`${TASKS}/3/schedstat`]: schedstat(9, 9) })
    const reader = new LinuxReader(SETTINGS, alwaysActive)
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
    ['a thread that had work is excused what the host stole', 30, alwaysActive, 300],
    ['but no more than was stolen', 10, alwaysActive, 100],
    ['and a blocked one nothing', 30, () => 0, 0],
  ])('%s', ([, stolenTicks, activeTime, wanted]) => {
    const { texts } = fakeProc()
    const reader = new LinuxReader(SETTINGS, activeTime)
    clock.pass(400)
    texts['/proc/thread-self/schedstat'] = schedstat(101, 0)
    texts['/proc/stat'] = `cpu  10 0 0 0 0 0 0 ${stolenTicks} 0 0\n`
    expect(byThread(readAfter(reader, 0)).own[1]).toBeCloseTo(wanted)
  })

  test('the wait of a thread that has only just got a core is kept', () => {
    const { texts } = fakeProc({ [`${TASKS}/2/schedstat`]: schedstat(5, 5) })
    const reader = new LinuxReader(SETTINGS, alwaysActive)
    texts[`${TASKS}/2/schedstat`] = schedstat(5, 45)
    expect(byThread(readAfter(reader, 50))[2]).toEqual([0, 40])
  })

  test.for([
    ['waits as that thread did', schedstat(100, 300), 10, 30],
    ['does not wait if that thread did not', schedstat(100, 0), 10, 0],
    ['takes no longer than the time that has passed', schedstat(100, 300), 80, 20],
  ])('the last work of a thread that has ended %s', ([, counts, cpu, wait]) => {
    const { texts } = fakeProc({ [`${TASKS}/2/schedstat`]: counts })
    const reader = new LinuxReader(SETTINGS, alwaysActive)
    delete texts[`${TASKS}/2/schedstat`]
    setProcessCpu(cpu)
    expect(byThread(readAfter(reader, 100))[2]).toEqual([cpu, wait])
  })

  test('quick tests share a reading', () => {
    fakeProc()
    const reader = new LinuxReader(SETTINGS, alwaysActive)
    expect([readAfter(reader, 2), readAfter(reader, 3)].map(Boolean)).toEqual([false, true])
  })

  test("a log's lines are read once, and one that is half written is left for later", () => {
    const { texts } = fakeProc({ '/log': '1\n[2,' })
    const tail = new Tail(files.openSync('/log'))
    expect(tail.read()).toEqual([1])
    texts['/log'] += '3]\n'
    expect([tail.read(), tail.read()]).toEqual([[[2, 3]], []])
  })

  test.for([
    ['counts', {}, true],
    ['is hidden', { '/proc/stat': undefined }, false],
    ['gives zeros', { '/proc/thread-self/schedstat': '0 0 0\n' }, false],
  ])('where /proc %s, the reader fits it, and no file is left open', ([, texts, isCounted]) => {
    const { opened } = fakeProc(texts)
    const patches = new Patches()
    const { reader } = countCpuWaitInNode(new Clock(), new Activity(new Clock()), SETTINGS, patches)
    patches.undo()
    expect([opened.size, reader.constructor]).toEqual([0, isCounted ? LinuxReader : PortableReader])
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
    const reader = new PortableReader(alwaysActive)
    Object.assign(totals, { cpu: 100, ...machine })
    expect(byThread(readAfter(reader, 400)).own[1]).toBeCloseTo(wanted)
  })

  test("a Worker's idle time is no wait", async () => {
    const totals = fakeSystem()
    const reader = new PortableReader(alwaysActive)
    const performance = { eventLoopUtilization: () => ({ idle: 100 }) }
    reader.followWorker({ threadId: 1, performance, cpuUsage: async () => ({ user: 50_000, system: 0 }) })
    totals.busy = 400
    readAfter(reader, 400)
    await Promise.resolve()
    expect(byThread(readAfter(reader, 20))['worker 1']).toEqual([50, 250])
  })
})

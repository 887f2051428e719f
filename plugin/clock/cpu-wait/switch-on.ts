// The one place that switches CPU wait on, and what tells its reader of a test's helpers.
import type { Worker } from 'node:worker_threads'
import { Patches, type Undo } from '../../platform/patch.js'
import { type TimerHandle, timers } from '../../platform/realm.js'
import type { CpuSettings } from '../../protocol.js'
import { bus } from '../bus.js'
import { CpuWaitAccount } from './account.js'
import { LinuxReader } from './linux.js'
import type { NodeReader } from './node-reader.js'
import { PortableReader } from './portable.js'
import type { CpuReader } from './reader.js'
import { watchNodeTimers, watchPageTimers } from './sleeps.js'
import { watchSpins } from './spins.js'

/** In ms between readings of a thread that is free. A Worker's counts vanish with it, so they are read more often. */
const TICK = { usual: 100, withWorkers: 20 }

let reader: NodeReader | undefined
let workers = 0
let tickTimer: TimerHandle | undefined

function tickSoon(): void {
  timers.clearTimeout(tickTimer)
  tickTimer = timers.setTimeout(tick, workers ? TICK.withWorkers : TICK.usual)
  tickTimer.unref?.()
}

function tick(): void {
  reader?.tick(() => bus.ledger.advance())
  tickSoon()
}

function noteSpin(ms: number): void {
  bus.ledger.cpu?.noteSpin(ms)
}

function openReader(settings: CpuSettings): NodeReader | undefined {
  if (settings.reader !== 'linux') return new PortableReader()
  const linux = new LinuxReader(settings)
  if (linux.works) return linux
  linux.close()
  return undefined
}

export function countCpuWaitInNode(settings: CpuSettings): Undo {
  const all = new Patches()
  try {
    reader = openReader(settings)
  } catch {
    // Another runtime lacks a part of Node's API, so nothing is excused.
  }
  if (!reader) return all.undo
  bus.ledger.cpu = new CpuWaitAccount(reader, settings.cores)
  tickSoon()
  all.add(watchNodeTimers())
  all.add(watchSpins(noteSpin))
  all.add(() => {
    timers.clearTimeout(tickTimer)
    reader?.close()
    reader = bus.ledger.cpu = undefined
  })
  return all.undo
}

export function countCpuWaitInPage(pageReader: CpuReader, { cores }: CpuSettings): void {
  bus.ledger.cpu = new CpuWaitAccount(pageReader, cores)
  watchPageTimers()
  watchSpins(noteSpin)
}

export function onChildStart(): void {
  bus.ledger.cpu?.noteStarter(bus.findOwner())
  reader?.followChildren()
}

export function onWorkerStart(worker: Worker): void {
  if (!reader) return
  bus.ledger.cpu!.noteStarter(bus.findOwner())
  reader.followWorker(worker)
  workers++
  worker.once('exit', () => workers--)
  tickSoon()
}

export function onDriverStart(): void {
  reader?.adoptNewThreads()
}

// The part of run time in which the test was ready to work and had no core.
import { Array, Math } from '../../text/builtins.js'
import type { Owner } from '../owner.js'
import type { CpuReader, ThreadTimes } from './linux.js'

interface Sample {
  time: number
  /** The ledger's compile time so far. */
  compile: number
  own: ThreadTimes
  totalCpu: number
  drivers: Map<string, ThreadTimes>
}

/** In ms. A reading takes some µs, so quick tests share one. */
const SAMPLE_EVERY = 4

/** A kernel's thread is taken to hold the test up if it wanted a core for this share of the time. */
const DRIVER_AT_WORK = 0.5

function waitBetween(from: Sample, to: Sample, waitedForGpu: boolean): number {
  // Dawn's poll keeps the test's thread running for no purpose, so the driver's thread says more.
  const threads = waitedForGpu
    ? Array.from(to.drivers, ([id, now]) => {
        const before = from.drivers.get(id) ?? now
        return { cpu: now.cpu - before.cpu, wait: now.wait - before.wait }
      })
    : []
  const [busiest] = threads.toSorted((a, b) => b.cpu - a.cpu)
  const isDriver = busiest && busiest.cpu + busiest.wait >= DRIVER_AT_WORK * (to.time - from.time)
  return isDriver ? busiest.wait : to.own.wait - from.own.wait
}

/** Keeps running totals, as the ledger does, from samples of the kernel's counts. */
export class CpuWaitAccount {
  /** How many of Dawn's promises for GPU work are pending. */
  gpuWaits = 0
  readonly #reader: CpuReader
  #last: Sample
  #waitedForGpu = false
  /** While tests overlap, each wait goes to the one whose code ran. Otherwise it goes to all. */
  #earner: Owner | 'all' | undefined = 'all'
  #common = 0
  readonly #byOwner = new WeakMap<Owner, number>()

  constructor(reader: CpuReader, time: number, compile: number) {
    this.#reader = reader
    this.#last = this.#sample(time, compile)
  }

  /** The ledger calls it at each reading, and so at both ends of every span. */
  book(time: number, compile: number): void {
    const [from, waitedForGpu] = [this.#last, this.#waitedForGpu || this.gpuWaits > 0]
    this.#waitedForGpu = waitedForGpu
    if (time - from.time < SAMPLE_EVERY) return
    const to = (this.#last = this.#sample(time, compile))
    this.#waitedForGpu = false

    // What the test's own threads needed of the cores is no wait for anyone else.
    const spare = to.time - from.time - (to.totalCpu - from.totalCpu) / this.#reader.cores
    // For all that is known, the wait was inside the compile time, which is off the clock already.
    const wait = Math.min(waitBetween(from, to, waitedForGpu), spare) - (to.compile - from.compile)
    if (wait <= 0) return
    if (this.#earner === 'all') return void (this.#common += wait)
    for (let owner = this.#earner; owner; owner = owner.parent) {
      this.#byOwner.set(owner, (this.#byOwner.get(owner) ?? 0) + wait)
    }
  }

  /** Call it just after a reading of the ledger. */
  setEarner(earner: Owner | 'all' | undefined): void {
    this.#earner = earner
  }

  findDriverThreads(): void {
    this.#reader.findDriverThreads()
  }

  noteOwnThread(): void {
    this.#reader.ownsProcess = true
  }

  totalOf(owner: Owner): number {
    return this.#common + (this.#byOwner.get(owner) ?? 0)
  }

  #sample(time: number, compile: number): Sample {
    const reader = this.#reader
    return { time, compile, own: reader.ownThread(), totalCpu: reader.totalCpu(), drivers: reader.driverThreads() }
  }
}

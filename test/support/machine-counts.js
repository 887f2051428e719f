// An account of CPU wait on a machine whose counts the test makes up.
import { CpuWaitAccount } from '../../plugin/clock/cpu-wait/account.ts'
import { World } from './world.js'

export class Machine {
  world = new World()
  #counts = { threads: [], machine: [] }

  constructor(cores = 2) {
    this.cores = cores
    const read = () => ({ threads: this.#counts.threads.splice(0), machine: this.#counts.machine.splice(0) })
    this.account = this.world.ledger.cpu = new CpuWaitAccount({ seesWaits: true, seesTeam: true, read }, cores)
    this.read = this.watch()
  }

  watch(owner = {}) {
    return this.world.ledger.stretch(undefined, owner)
  }

  /** `threads` gives each one's `[cpu, wait, loops, marks]`. Others take what is left of the cores, unless `outside` says less. The test's thread is `free` for that many ms. */
  pass(ms, threads = {}, { outside, free = 0, ...marks } = {}) {
    const period = { from: this.world.time, to: this.world.time + ms }
    const usages = Object.entries(threads).map(([thread, [cpu, wait, loops, ownMarks]]) => ({
      ...period,
      thread,
      cpu,
      wait,
      loops,
      ...marks,
      ...ownMarks,
    }))
    const all = this.cores * ms
    const busy = outside === undefined ? all : usages.reduce((sum, { cpu }) => sum + cpu, outside)
    if (free) this.world.pass(free)
    this.world.pass(ms - free, { busy: true })
    this.#counts.threads.push(...usages)
    this.#counts.machine.push({ ...period, busy, idle: all - busy })
    this.world.ledger.advance()
  }

  get cpuWait() {
    return Math.round(this.read('settled').cpuWait)
  }
}

// A small machine whose cores are shared evenly among the threads that are ready, with the account of CPU wait on it.
import { CpuWait } from '../../plugin/cpu/cpu-wait.ts'
import { Activity } from '../../plugin/sources/activity/activity.ts'
import { clock } from './fake-clock.js'
import { World } from './world.js'

/** A thread's program is a list of steps: `{ work }` or `{ sleep }` in ms. */
export class Scheduler {
  world = new World()
  owner = { start: 0, compileTimeout: Infinity }
  /** The threads outside the team that are always ready. */
  spinners
  #threads = []
  #busy = 0
  #readAt = 0

  constructor({ cores = 2, spinners = 0, readEvery = 20 } = {}) {
    Object.assign(this, { cores, spinners, readEvery })
    clock.time = 0
    this.world.clock.findOwner = () => this.owner
    this.activity = new Activity(this.world.clock)
    const reader = { seesWaits: true, seesTeam: true, read: () => this.#read() }
    const parts = { clock: this.world.clock, activity: this.activity, reader, cores, watchWaits() {} }
    this.cpu = new CpuWait(parts)
    this.cpu.waits.watchClock = () => {}
    this.cpu.waits.watch()
    this.stretch = this.startStretch()
  }

  startStretch() {
    return this.cpu.follow(this.world.clock.stretch(), this.owner)
  }

  start(name, steps, marks) {
    const thread = { name, marks, steps: steps.map((step) => ({ ...step })), cpu: 0, wait: 0, totalCpu: 0 }
    this.#threads.push(thread)
    return thread
  }

  /** A timer of the test's that was set at `from` fires now. */
  fireTimer(from, isSleep = true) {
    for (const each of this.activity.listeners) each.onTimer?.({ from, to: clock.time, owner: this.owner, isSleep })
  }

  pass(ms) {
    const end = clock.time + ms
    this.runUntil(() => clock.time >= end)
  }

  runUntil(isDone) {
    while (!isDone()) this.#tick()
  }

  /** The split so far, with the time by each reading. */
  get times() {
    const split = this.stretch.settle()
    const { ms, heldBackBy } = this.cpu.strict(0, split)
    return { ...split, lenient: split.run - split.cpuWait, strict: split.run - ms, heldBackBy }
  }

  #tick() {
    const ready = this.#threads.filter(({ steps }) => steps[0]?.work)
    const share = Math.min(1, this.cores / (ready.length + this.spinners))
    this.#busy += share * (ready.length + this.spinners)
    for (const thread of this.#threads.filter(({ steps }) => steps.length)) {
      const [step] = thread.steps
      if (step.work) {
        thread.cpu += share
        thread.totalCpu += share
        thread.wait += 1 - share
      }
      if ((step.work ? (step.work -= share) : --step.sleep) <= 1e-9) thread.steps.shift()
    }
    clock.time++
    this.world.pass(1)
    if (clock.time % this.readEvery === 0) this.cpu.tick()
  }

  #read() {
    const period = { from: this.#readAt, to: clock.time }
    if (period.to === period.from) return undefined
    const machine = [{ ...period, busy: this.#busy, idle: this.cores * (period.to - period.from) - this.#busy }]
    const threads = this.#threads.map(({ name, marks, cpu, wait }) => ({
      ...period,
      thread: name,
      cpu,
      wait,
      ...marks,
    }))
    for (const thread of this.#threads) thread.cpu = thread.wait = 0
    this.#busy = 0
    this.#readAt = period.to
    return { threads, machine, occupied: [] }
  }
}

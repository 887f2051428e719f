// A clock of its own, with a time, a meter and timers that the test drives.
import { Clock } from '../../plugin/clock/clock.ts'
import { TestFile } from '../../plugin/clock/test-file.ts'
import { Deadline } from '../../plugin/clock/deadline.ts'
import { Nesting } from '../../plugin/clock/nesting.ts'

export const SEEDED = { seed: 20_261, numRuns: 300 }

export class World {
  time = 0
  busy = false
  metering = false
  timers = new Set()
  clock = new Clock({
    now: () => this.time,
    currentFile: () => this.file,
    nesting: new Nesting(false),
    createMeter: (tick) => {
      this.tick = tick
      return {
        start: () => (this.metering = true),
        stop: () => (this.metering = false),
        free: (from, to) => (this.busy ? 0 : to - from),
      }
    },
  })

  startFile() {
    this.file = new TestFile({ path: '', findOwner() {} })
  }

  open(mode, { kind = 'custom', compileTimeout = Infinity } = {}) {
    this.clock.findOwner = () => ({ compileTimeout })
    return this.clock.open({ kind, label: kind, counting: 'leaf' }, mode)
  }

  deadline(timeout, compileTimeout, onExpire, stretch = this.clock.stretch()) {
    const setTimeout = (callback, ms) => {
      const timer = { callback, at: this.time + ms }
      this.timers.add(timer)
      return timer
    }
    return new Deadline({ timeout, compileTimeout, onExpire, stretch, excuseCpuWait: true }, this.clock, {
      setTimeout,
      clearTimeout: (timer) => this.timers.delete(timer),
    })
  }

  /** Timers fire only while the thread is free. `onMs` is called after each ms, before they do. */
  pass(ms, { busy = false, onMs } = {}) {
    if (busy !== this.busy && this.metering) this.tick()
    this.busy = busy
    for (let i = 0; i < ms; i++) {
      this.time++
      onMs?.()
      const due = busy ? [] : [...this.timers].filter(({ at }) => at <= this.time)
      for (const timer of due) if (this.timers.delete(timer)) timer.callback()
    }
  }
}

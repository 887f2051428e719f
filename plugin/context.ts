import type { Clock } from './clock/clock.js'
import type { CpuWait } from './cpu/cpu-wait.js'
import type { WorkerSettings } from './protocol.js'
import type { Activity } from './sources/activity/activity.js'
import type { Inspector } from './util/inspector.js'
import type { Undo } from './util/patch.js'

/** What the parts of a test worker work with. The wiring makes it, and passes it down. */
export interface WorkerContext {
  settings: WorkerSettings
  clock: Clock
  activity: Activity
  /** Undefined in a runtime that says nothing of the CPU. */
  cpu?: CpuWait
  inspector: Inspector
  /** The listener hears of each assertion of an `expect.poll` that fails, until the undo. */
  watchPollErrors(listener: (error: unknown) => void): Undo
}

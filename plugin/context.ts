import type { Clock } from './clock/clock.js'
import type { CpuWait } from './cpu/cpu-wait.js'
import { HangNotes } from './explain/held-promises.js'
import type { LimitFacts, WorkerSettings } from './protocol.js'
import type { Activity } from './sources/activity/activity.js'
import type { Inspector } from './util/inspector.js'
import type { Undo } from './util/patch.js'
import type { Task, Test } from './vitest/types.js'

export interface RunningLimit {
  facts: LimitFacts
  /**
   * When the limit started, on a clock that stops for compiles as all timeouts do. That keeps limits in the order of
   * their ends.
   */
  startedAt: number
  /** The ms of the timeout that are left. Without `isExact`, the latest wait for a CPU is not yet excused. */
  left(this: void, isExact: boolean): number
}

/** Keeps Vitest's process told of what is running, in case the thread blocks for good. */
export interface Progress {
  endImport(): void
  endFile(): void
  addLimit(limit: RunningLimit): Undo
  /** Code that has timed out may still be running. It stays under its limit until the next one starts. */
  expectLeftover(facts: LimitFacts): void
  onTestStart(test: Test): void
  /** The task has a hook whose timeout is 0, so nothing in it counts as a stall. */
  onUntimedHook(task: Task): void
  /** `hasResult` is false for a suite whose result follows from those of its tests. */
  onTaskEnd(task: Task, hasResult?: boolean): void
}

/** What the parts of a test worker work with. The wiring makes it, and passes it down. */
export interface WorkerContext {
  settings: WorkerSettings
  clock: Clock
  activity: Activity
  /** Undefined in a runtime that says nothing of the CPU. */
  cpu?: CpuWait
  /** V8's trace can be read, and so shows the Wasm that Workers compile. */
  seesWorkers: boolean
  inspector: Inspector
  /** Undefined outside Node. */
  hangNotes?: HangNotes
  progress: Progress
}

import type { AsyncLocalStorage } from 'node:async_hooks'
import { createAsyncStorage } from '../clock/realm.js'
import type { Task } from '../internals/vitest.js'
import type { TaskClock } from './task-clock.js'

const isConcurrent = (task: Task | undefined): boolean =>
  task !== undefined && (task.concurrent === true || isConcurrent(task.suite))

/** In Node, tells which attempt the running code comes from. It slows every promise on Node 20, so it is mostly off. */
export class AsyncOwner {
  #storage: AsyncLocalStorage<TaskClock> | undefined
  readonly #followed = new Set<TaskClock>()
  #hasLeftovers = false

  get(): TaskClock | undefined {
    return this.#followed.size ? this.#storage!.getStore() : undefined
  }

  /** Code that `get` does not know may be what is left of something that timed out. */
  get mayBeLeftover(): boolean {
    return this.#hasLeftovers && this.#followed.size > 0
  }

  /** What has timed out may still be running, so every later task is followed. */
  expectLeftovers(): void {
    this.#hasLeftovers = true
  }

  onStart(clock: TaskClock): void {
    if (!this.#hasLeftovers && !isConcurrent(clock.task)) return
    this.#storage ??= createAsyncStorage()
    if (!this.#storage) return
    this.#followed.add(clock)
    this.#storage.enterWith(clock)
  }

  onEnd(clock: TaskClock): void {
    if (this.#followed.delete(clock) && !this.#followed.size) this.#storage!.disable()
  }

  /** Calls `fn` as the work of `clock`, whichever task's turn ended to let it start. */
  runAs<T>(clock: TaskClock, fn: () => T): T {
    return this.#followed.size ? this.#storage!.run(clock, fn) : fn()
  }
}

// The Workers and child processes that tests have started. None is kept alive, and none gets a listener.
import type { ChildProcess } from 'node:child_process'
import type { Worker } from 'node:worker_threads'
import { afterThisCode } from '../util/realm.js'
import { childName, workerName } from './counts.js'
import type { Subject } from './waits.js'

export const childSubject = ({ pid }: { pid?: number }): Subject => ({ on: 'a child process', helper: childName(pid) })

/**
 * Node keeps a Worker's native handle and ports under private symbols (lib/internal/worker.js), and so a child's
 * channel for messages (`kChannelHandle` in lib/internal/child_process.js).
 */
const hiddenMembersOf = (object: object): unknown[] =>
  Object.getOwnPropertySymbols(object).map((key) => Reflect.getOwnPropertyDescriptor(object, key)?.value as unknown)

const handleOf = (object: unknown): unknown => (Object(object) as { _handle?: unknown })._handle

export class Helpers {
  #workers: WeakRef<Worker>[] = []
  /** The helper to which each pipe, port and native handle belongs. */
  readonly #owners = new WeakMap<object, Subject>()

  get hasWorkers(): boolean {
    while (this.#workers.length && (this.#workers.at(-1)!.deref()?.threadId ?? -1) < 0) this.#workers.pop()
    return this.#workers.length > 0
  }

  /** The helper that `resource` belongs to. A callback of that resource is the helper's answer. */
  ownerOf(resource: unknown): Subject | undefined {
    return this.#owners.get(resource as object)
  }

  addWorker(worker: Worker): void {
    this.#workers.push(new WeakRef(worker))
    this.#own(hiddenMembersOf(worker), { on: 'a Worker', helper: workerName(worker.threadId) })
  }

  /**
   * Notes the child's pipes and their private `_handle`s, a moment later: Node announces a child before it has them.
   */
  addChild(child: ChildProcess): void {
    afterThisCode(() => {
      const handles = [child, ...((child.stdio as unknown[] | undefined) ?? [])].map(handleOf)
      this.#own([...handles, ...hiddenMembersOf(child)], childSubject(child))
    })
  }

  #own(resources: unknown[], subject: Subject): void {
    for (const resource of resources) if (typeof resource === 'object' && resource) this.#owners.set(resource, subject)
  }
}

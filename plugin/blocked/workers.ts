// The workers in Node, as the watchdog sees them. Vitest does not hand its workers out, so they are found through
// Node's diagnostics channels `child_process` and `worker_threads`, and matched with their parts of the board.
import type { ChildProcess } from 'node:child_process'
import { subscribe, unsubscribe } from 'node:diagnostics_channel'
import { once } from 'node:events'
import { ftruncateSync } from 'node:fs'
import type { Worker } from 'node:worker_threads'
import type { Vitest } from 'vitest/node'
import { files } from '../util/files.js'
import { onceClosed } from '../vitest/host/closing.js'
import { survivePoolErrors } from '../vitest/host/ended-file.js'
import { openSharedFile, type SharedFile } from '../vitest/host/shared-file.js'
import { askThread, ForkInspector, hasDebugger } from './ask.js'
import { type BoardPart, boardReader } from './board.js'
import { ExitGuard } from './exit.js'
import { childrenOfThread, followNewChildren, killWithDescendants } from './processes.js'
import type { Watched } from './watchdog.js'

/** In ms. A thread inside a native call that never returns cannot be ended, and is left behind after this long. */
const LONGEST_END = 3000

export class NodeWorkers {
  readonly board: SharedFile | undefined
  readonly exit: ExitGuard
  readonly #vitest: Vitest
  #leftBehind = 0
  readonly #read: () => BoardPart[]
  readonly #children = new Set<ChildProcess>()
  readonly #threads = new Set<Worker>()
  readonly #inspectors = new WeakMap<ChildProcess, ForkInspector>()
  readonly #ending = new WeakSet<object>()
  /** Set if a project runs in a pool of threads, whose tests' children are children of this process. */
  #listNewChildren: (() => number[]) | undefined
  readonly #onEnded: (laterFiles: string[], fileId: string) => void

  constructor(vitest: Vitest, hasProc: boolean) {
    this.#vitest = vitest
    this.board = openSharedFile(vitest, hasProc)
    this.#read = this.board && files ? boardReader(this.board.file) : () => []
    this.exit = new ExitGuard(vitest, () => this.#leftBehind + this.#threads.size)
    this.#onEnded = survivePoolErrors(vitest)
    const listeners = { child_process: this.#onChild, worker_threads: this.#onThread }
    for (const [name, listener] of Object.entries(listeners)) subscribe(name, listener)
    onceClosed(vitest, () => {
      for (const [name, listener] of Object.entries(listeners)) unsubscribe(name, listener)
    })
  }

  startRun(): void {
    const hasThreads = this.#vitest.projects.some(
      ({ config }) => !/forks$/i.test(config.pool) && !config.browser.enabled,
    )
    if (hasThreads) this.#listNewChildren ??= followNewChildren()
    if (this.board) ftruncateSync(this.board.file)
  }

  list(): Watched[] {
    return this.#read().flatMap((part) => {
      const { pid, threadId } = part.file
      const handle =
        pid === process.pid
          ? [...this.#threads].find((thread) => thread.threadId === threadId)
          : [...this.#children].find((child) => child.pid === pid)
      return handle && !this.#ending.has(handle) ? [this.#watched(part, handle)] : []
    })
  }

  readonly #onChild = (message: unknown): void => {
    const child = (message as { process: ChildProcess }).process
    this.#children.add(child)
    child.once('exit', () => this.#children.delete(child))
    child.once('spawn', () => {
      if (/vitest.dist.workers/.test(child.spawnargs.join())) this.#inspectors.set(child, new ForkInspector(child))
    })
  }

  readonly #onThread = (message: unknown): void => {
    const { worker } = message as { worker: Worker }
    this.#threads.add(worker)
    worker.once('exit', () => this.#threads.delete(worker))
  }

  #watched({ file, state, readOutcomes }: BoardPart, handle: ChildProcess | Worker): Watched {
    const isFork = 'kill' in handle
    const inspector = isFork ? this.#inspectors.get(handle) : undefined
    const ask = async (): ReturnType<Watched['ask']> => {
      if (isFork ? state.mayBeDebugged || (await inspector?.wasOpenedByUser()) : hasDebugger()) return 'paused'
      if (state.child) return undefined
      if (!isFork) return askThread(handle)
      return state.hasLostSignal ? undefined : inspector?.ask(this.#vitest.logger.errorStream)
    }
    return {
      key: `${file.pid} ${file.threadId} ${file.id}`,
      what: 'worker',
      fileId: file.id,
      state,
      outcomes: readOutcomes,
      ask,
      stop: async () => {
        this.#ending.add(handle)
        // The watchdog finishes the file before the pool learns that the worker is gone, and no later message of the
        // worker's may change those results.
        handle.removeAllListeners('message')
        return () => {
          this.#onEnded(file.later, file.id)
          return isFork ? killWithDescendants(handle.pid!) : this.#endThread(handle, state.child !== undefined)
        }
      },
    }
  }

  async #endThread(thread: Worker, isBlockedOnChild: boolean): Promise<void> {
    const { threadId } = thread
    const exited = once(thread, 'exit', { signal: AbortSignal.timeout(LONGEST_END) })
    const place = this.#read().find(({ file }) => file.pid === process.pid && file.threadId === threadId)
    void thread.terminate()
    const known = [...this.#children].map(({ pid }) => pid)
    const candidates = (): number[] => this.#listNewChildren!().filter((pid) => !known.includes(pid))
    for (const pid of childrenOfThread(place?.file.systemThread, candidates, isBlockedOnChild)) killWithDescendants(pid)
    await exited.catch(() => {
      // Node would wait for the thread for ever, in the pool and as the process exits. So the pool is told that the
      // thread has exited, and the exit guard sees to the process.
      thread.terminate = async () => 1
      thread.emit('exit', 1)
      this.#leftBehind++
      this.exit.guard()
    })
  }
}

// The workers in Node, as the watchdog sees them.
import type { ChildProcess } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { subscribe, unsubscribe } from 'node:diagnostics_channel'
import { once } from 'node:events'
import { closeSync, ftruncateSync, openSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import type { Worker } from 'node:worker_threads'
import type { Vitest } from 'vitest/node'
import { openNameless } from '../cpu/readers/proc.js'
import { survivePoolErrors } from '../vitest/host/ended-file.js'
import { askFork, askThread, hasDebugger, isBeingAsked } from './ask.js'
import { type BoardPart, boardReader } from './board.js'
import { childrenOfThread, killWithDescendants } from './processes.js'
import type { Watched } from './watchdog.js'

/** In ms. A thread inside a native call that never returns cannot be ended, and is left behind after this long. */
const LONGEST_END = 3000
const DEBUGGER = 'Debugger listening on'

function openBoard(vitest: Vitest, hasProc: boolean): { file: number; path: string } | undefined {
  if (hasProc) return openNameless()
  const path = join(tmpdir(), `compile-clock-${randomUUID()}`)
  try {
    const file = openSync(path, 'wx+', 0o600)
    const remove = (): void => rmSync(path, { force: true })
    process.once('exit', remove)
    vitest.onClose(() => (process.off('exit', remove), remove()))
    return { file, path }
  } catch {
    return undefined
  }
}

export class NodeWorkers {
  /** Undefined if no temporary file can be made. */
  readonly board: { file: number; path: string } | undefined
  readonly #vitest: Vitest
  readonly #read: () => BoardPart[]
  readonly #children = new Set<ChildProcess>()
  readonly #threads = new Set<Worker>()
  /** The forks whose inspector someone else has opened. */
  readonly #debugged = new WeakSet<ChildProcess>()
  readonly #ending = new WeakSet<object>()
  readonly #onEnded: (laterFiles: string[], fileId: string) => void

  constructor(vitest: Vitest, hasProc: boolean) {
    this.#vitest = vitest
    this.board = openBoard(vitest, hasProc)
    this.#read = this.board ? boardReader(this.board.file) : () => []
    this.#onEnded = survivePoolErrors(vitest)
    const listeners = { child_process: this.#onChild, worker_threads: this.#onThread }
    for (const [name, listener] of Object.entries(listeners)) subscribe(name, listener)
    vitest.onClose(() => {
      for (const [name, listener] of Object.entries(listeners)) unsubscribe(name, listener)
      if (this.board) closeSync(this.board.file)
    })
  }

  startRun(): void {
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
      if (!/vitest.dist.workers/.test(child.spawnargs.join())) return
      child.stderr?.on(
        'data',
        (text: Buffer) => text.includes(DEBUGGER) && !isBeingAsked(child) && this.#debugged.add(child),
      )
    })
  }

  readonly #onThread = (message: unknown): void => {
    const { worker } = message as { worker: Worker }
    this.#threads.add(worker)
    worker.once('exit', () => this.#threads.delete(worker))
  }

  #watched({ file, state, readOutcomes }: BoardPart, handle: ChildProcess | Worker): Watched {
    const isFork = 'kill' in handle
    const isDebugged = (): boolean => (isFork ? this.#debugged.has(handle) : hasDebugger())
    return {
      key: `${file.pid} ${file.threadId} ${file.id}`,
      what: 'worker',
      fileId: file.id,
      state,
      outcomes: readOutcomes,
      ask: async () =>
        isDebugged() ? 'paused' : isFork ? askFork(handle, this.#vitest.logger.errorStream) : askThread(handle),
      stop: async () => {
        if (isDebugged()) return undefined
        this.#ending.add(handle)
        // Its results must be in before the pool takes it for gone, and it must send no more.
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
    for (const pid of childrenOfThread(place?.file.systemThread, known, isBlockedOnChild)) killWithDescendants(pid)
    await exited.catch(() => {
      // Node would wait for the thread for ever, in the pool and as the process exits.
      thread.terminate = async () => 1
      thread.emit('exit', 1)
      process.once('exit', () => process.kill(process.pid, 'SIGKILL'))
    })
  }
}

// A run that has finished must exit. Vitest waits for its workers and servers to close without any limit, and even
// `process.exit` never returns while a read is pending in Node's thread pool, as a read of an idle FIFO is.
import { ChildProcess, spawn } from 'node:child_process'
import { Server, Socket } from 'node:net'
import { basename } from 'node:path'
import type { Vitest } from 'vitest/node'
import { PREFIX } from '../util/check.js'
import { plain, plural } from '../util/format.js'
import { Patches } from '../util/patch.js'
import { runtime } from '../util/realm.js'
import { formatDuration, listUnder } from './stall.js'

/** In ms. Node's own way out takes far less. */
const LONGEST_EXIT = 3000

/** A program that uses Vitest's Node API goes on after `close()`, and decides for itself when it ends. */
const isCli = (): boolean => /(?:^|[\\/])vitest(?:\.mjs|[\\/]dist[\\/]cli\.js)?$/.test(process.argv[1] ?? '')
const hasFileWork = (): boolean => process.getActiveResourcesInfo().some((type) => type.startsWith('FSReq'))

function describeHandle(handle: unknown): string[] {
  if (handle instanceof ChildProcess) return [`a child process: ${plain(basename(handle.spawnfile))}`]
  if (handle instanceof Socket && handle.remotePort) {
    return [`a connection to ${handle.remoteAddress}:${handle.remotePort}`]
  }
  if (!(handle instanceof Server)) return []
  const address = handle.address()
  return [
    typeof address === 'object' && address
      ? `a server on ${address.address}:${address.port}`
      : 'a server on a local socket',
  ]
}

function listHolders(threads: number): string[] {
  // `process._getActiveHandles` is deprecated (DEP0161), but the documented `getActiveResourcesInfo` gives only the
  // types of handles, and no addresses.
  const handles = (process as NodeJS.Process & { _getActiveHandles?(): unknown[] })._getActiveHandles?.() ?? []
  const timers = process.getActiveResourcesInfo().filter((type) => type === 'Timeout').length
  return [
    ...new Set(handles.flatMap(describeHandle)),
    ...(timers ? [plural(timers, 'timer')] : []),
    ...(hasFileWork() ? ['a read or write of a file'] : []),
    ...(threads
      ? [`${plural(threads, 'worker thread')} that did not end, as happens while one is reading a pipe`]
      : []),
  ]
}

/** Makes sure that an exit which has begun also ends. `mayBeHeld`: a thread or a read is known to be pending. */
function completeExit(code: number, mayBeHeld: boolean): void {
  const { execve } = process as { execve?: (file: string, args: string[], env: object) => never }
  // `execve` replaces this process, threads and all, with a new Node that exits with the same code.
  if (mayBeHeld && execve && process.platform !== 'win32') {
    execve(process.execPath, [process.execPath, '-e', `process.exit(${code})`], {})
  }
  const notice = `${PREFIX} The run has ${code ? 'failed' : 'passed'}, but its process cannot exit, so it is killed.`
  // A child kills this process if the exit hangs. If the exit succeeds, the child's input closes and it just ends.
  const script = `process.stdin.resume().on('end', () => process.exit())
    setTimeout(() => { console.error(${JSON.stringify(notice)}); process.kill(${process.pid}, 'SIGKILL') }, ${LONGEST_EXIT})`
  spawn(process.execPath, ['-e', script], {
    stdio: ['pipe', 'ignore', 'inherit'],
    env: { ...process.env, NODE_OPTIONS: '' },
  })
}

export class ExitGuard {
  readonly #vitest: Vitest
  readonly #countThreads: () => number
  #isGuarding = false
  #timer: NodeJS.Timeout | undefined

  /** `countThreads` gives the number of Vitest's worker threads that have not ended. */
  constructor(vitest: Vitest, countThreads: () => number) {
    this.#vitest = vitest
    this.#countThreads = countThreads
    // The CLI calls `Vitest.exit` once all has closed. That method has a timer of its own, which calls the reporters'
    // `onProcessTimeout`, so the timer here is no longer needed.
    new Patches().method('exit', vitest, 'exit', (proceed) => (clearTimeout(this.#timer), proceed()))
  }

  /** Vitest tears down each project in turn. The time for closing starts once the last has ended. */
  onTeardown(hasEnded: boolean): void {
    const { watch, teardownTimeout } = this.#vitest.config
    clearTimeout(this.#timer)
    if (hasEnded && isCli() && !watch) this.#timer = setTimeout(() => this.#leave(), teardownTimeout).unref()
  }

  /**
   * Makes sure that the process's exit completes. Call it when the process is being ended by force, or has had to leave
   * a thread behind.
   */
  guard(): void {
    if (this.#isGuarding || runtime !== 'Node') return
    this.#isGuarding = true
    process.once('exit', (code) =>
      completeExit(Number(process.exitCode ?? code), this.#countThreads() > 0 || hasFileWork()),
    )
  }

  /** Says what is holding the process. Vitest is about to say "close timed out", and to call `process.exit`. */
  onProcessTimeout(): void {
    const waited = formatDuration(this.#vitest.config.teardownTimeout)
    const holders = listUnder('It is held by', listHolders(this.#countThreads()))
    this.#vitest.logger.error(
      [`${PREFIX} The run has finished, but did not exit in ${waited} (teardownTimeout).`, ...holders].join('\n'),
    )
    this.guard()
  }

  #leave(): void {
    this.onProcessTimeout()
    process.exit()
  }
}

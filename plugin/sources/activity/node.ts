// Follows the Workers, processes, connections and timers that tests start in Node.
import type { ChildProcess } from 'node:child_process'
import type { Worker } from 'node:worker_threads'
import { guard } from '../../util/guard.js'
import { nativesOf } from '../../util/node-api.js'
import { type Method, Patches } from '../../util/patch.js'
import { afterThisCode, builtin, now } from '../../util/realm.js'
import { noteSighting } from '../sightings.js'
import type { Activity, Command, Started } from './activity.js'
import { watchNodeTimers } from './node-timers.js'
import { watchSockets } from './sockets.js'

/**
 * Builds a command from a child's `argv`. Node accepts arguments of any type, but only a string can name a script, so
 * any other value is replaced and the test's object is not kept.
 */
function commandOf(program: string, [, ...args]: unknown[]): Command {
  return { program, args: args.map((arg) => (typeof arg === 'string' ? arg : '')) }
}

/**
 * Calls back when `child` exits or fails to start. A test could see a listener on the child, so this wraps `onexit` of
 * the private native handle, which Node calls in both cases. See `lib/internal/child_process.js` in Node.
 */
function onExitOf(child: ChildProcess, callback: () => void): void {
  const { _handle: handle } = child as ChildProcess & { _handle?: object }
  new Patches().method('nodeActivity', handle ?? {}, 'onexit', (proceed) => (callback(), proceed()))
  // A `ChildProcess` that a test has made as a mock never starts, and nor does one whose `spawn` has thrown.
  afterThisCode(() => child.pid ?? callback())
}

function lookAtChild({ pid, spawnfile: program, spawnargs, exitCode, signalCode }: ChildProcess): Started | undefined {
  // A `ChildProcess` that a test has made as a mock has no program.
  const isRunning = pid !== undefined && program && exitCode === null && signalCode === null
  return isRunning ? { is: 'child process', ...commandOf(program, spawnargs) } : undefined
}

/**
 * A request of Node's `fetch`, as undici publishes it on `undici:request:create`. See `deps/undici/undici.js` in Node.
 */
interface FetchRequest {
  completed: boolean
  aborted: boolean
  upgrade: unknown
  method: string
  origin: string
}

function lookAtFetch({ completed, aborted, upgrade, method, origin }: FetchRequest): Started | undefined {
  // A WebSocket's upgrade request never completes, so its socket is reported instead.
  return completed || aborted || upgrade ? undefined : { is: 'request', method, url: origin }
}

function watchBlockingCalls(activity: Activity, patches: Patches): void {
  function block(child: Command | undefined, call: Method<void>): unknown {
    const ends = [...activity.listeners].map((listener) => listener.onBlock?.(child))
    let result: unknown
    try {
      return (result = call())
    } finally {
      for (const end of ends) end?.(result)
    }
  }
  // Wrapping `spawnSync` and `execSync` would miss code that imports them by name. Both call `spawn` of the native
  // `spawn_sync` binding, so that is wrapped instead. See `lib/internal/child_process.js` in Node.
  patches.method('blockingCalls', nativesOf('spawn_sync'), 'spawn', function (proceed, args) {
    noteSighting('child process')
    const start = now()
    const { file, args: given } = args[0] as { file: string; args: unknown[] }
    const command = commandOf(file, given)
    const result = block(command, proceed)
    const child: Started = { is: 'child process', ...command, blockedFor: now() - start }
    activity.noteStarted(() => child)
    return result
  })
  if (Object.isFrozen(globalThis.Atomics)) return
  patches.method('blockingCalls', globalThis.Atomics, 'wait', (proceed) => block(undefined, proceed))
}

export function watchNodeActivity(activity: Activity, patches: Patches): void {
  function listen<T>(name: string, listener: (message: T) => void): void {
    const channel = builtin!('diagnostics_channel').channel(name)
    const guarded = guard('nodeActivity', listener) as (message: unknown) => void
    channel.subscribe(guarded)
    patches.add(() => channel.unsubscribe(guarded))
  }
  listen('worker_threads', ({ worker }: { worker: Worker }) => {
    noteSighting('worker')
    for (const listener of activity.listeners) listener.onWorker?.(worker)
    activity.noteStartedObject(worker, ({ threadId }) => (threadId < 0 ? undefined : { is: 'Worker' }))
  })
  listen('child_process', ({ process }: { process: ChildProcess }) => {
    noteSighting('child process')
    const ends = Array.from(activity.listeners, (listener) => listener.onChild?.(process))
    onExitOf(process, () => ends.splice(0).forEach((end) => end?.()))
    activity.noteStartedObject(process, lookAtChild)
  })
  listen('undici:request:create', ({ request }: { request: FetchRequest }) =>
    activity.noteStartedObject(request, lookAtFetch),
  )
  watchSockets(activity, patches)
  watchBlockingCalls(activity, patches)
  patches.add(watchNodeTimers(activity))
}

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

/** Node takes arguments of any type. Only strings can name a script, and any other is the test's to keep. */
function commandOf(program: string, [, ...args]: unknown[]): Command {
  return { program, args: args.map((arg) => (typeof arg === 'string' ? arg : '')) }
}

/** Node calls the native handle's `onexit`, also for a child that fails to start. A listener on the child would show. */
function onExitOf(child: ChildProcess, callback: () => void): void {
  const { _handle: handle } = child as ChildProcess & { _handle?: object }
  new Patches().method('nodeActivity', handle ?? {}, 'onexit', (proceed) => (callback(), proceed()))
  // One that a test has made as a mock never starts, and nor does one whose `spawn` has thrown.
  afterThisCode(() => child.pid ?? callback())
}

function lookAtChild({ pid, spawnfile: program, spawnargs, exitCode, signalCode }: ChildProcess): Started | undefined {
  // One that a test has made as a mock has no program.
  const isRunning = pid !== undefined && program && exitCode === null && signalCode === null
  return isRunning ? { is: 'child process', ...commandOf(program, spawnargs) } : undefined
}

/** As Node's `fetch` tells of it. */
interface FetchRequest {
  completed: boolean
  aborted: boolean
  upgrade: unknown
  method: string
  origin: string
}

function lookAtFetch({ completed, aborted, upgrade, method, origin }: FetchRequest): Started | undefined {
  // A WebSocket's request never completes. Its socket speaks for it.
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
  // The exports `spawnSync` and `execSync` cannot be wrapped for those who import them by name.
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

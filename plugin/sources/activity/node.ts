// Follows the Workers, processes, connections and timers that tests start in Node.
import type { ChildProcess } from 'node:child_process'
import type { Worker } from 'node:worker_threads'
import type { Method, Patches } from '../../util/patch.js'
import { builtin, nativesOf, now, runtimeName } from '../../util/realm.js'
import { noteSign } from '../sightings.js'
import { type Activity, type Command, originOf, type Started } from './activity.js'
import { watchNodeTimers } from './node-timers.js'
import { watchSockets } from './sockets.js'

function lookAtChild({ pid, spawnfile: program, spawnargs, exitCode, signalCode }: ChildProcess): Started | undefined {
  // One that a test has made as a mock has no program.
  const isRunning = pid !== undefined && program && exitCode === null && signalCode === null
  return isRunning ? { is: 'child process', program, args: spawnargs.slice(1) } : undefined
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
  return completed || aborted || upgrade ? undefined : { is: 'request', method, origin: originOf(origin) }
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
  patches.method('blockingCalls', nativesOf('spawn_sync'), 'spawn', function (original, args) {
    noteSign('child process')
    const start = now()
    const { file: program, args: given } = args[0] as { file: string; args: string[] }
    const result = block({ program, args: given.slice(1) }, () => original.apply(this, args))
    const child: Started = { is: 'child process', program, args: given.slice(1), blockedFor: now() - start }
    activity.noteStarted(() => child)
    return result
  })
  if (Object.isFrozen(globalThis.Atomics)) return
  patches.method('blockingCalls', globalThis.Atomics, 'wait', function (original, args) {
    return block(undefined, () => original.apply(this, args))
  })
}

export function watchNodeActivity(activity: Activity, patches: Patches): void {
  function listen<T>(name: string, listener: (message: T) => void): void {
    const channel = builtin!('diagnostics_channel').channel(name)
    channel.subscribe(listener as (message: unknown) => void)
    patches.add(() => channel.unsubscribe(listener as (message: unknown) => void))
  }
  listen('worker_threads', ({ worker }: { worker: Worker }) => {
    noteSign('worker')
    for (const listener of activity.listeners) listener.onWorker?.(worker)
    activity.noteStartedObject(worker, ({ threadId }) => (threadId < 0 ? undefined : { is: 'Worker' }))
  })
  listen('child_process', ({ process }: { process: ChildProcess }) => {
    noteSign('child process')
    for (const listener of activity.listeners) listener.onChild?.(process)
    activity.noteStartedObject(process, lookAtChild)
  })
  listen('undici:request:create', ({ request }: { request: FetchRequest }) =>
    activity.noteStartedObject(request, lookAtFetch),
  )
  watchSockets(activity, patches)
  watchBlockingCalls(activity, patches)
  if (runtimeName() === 'Node') patches.add(watchNodeTimers(activity))
}

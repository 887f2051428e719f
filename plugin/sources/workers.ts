import type { Worker } from 'node:worker_threads'
import { whileBlocked } from '../clock/cpu-wait/blocking.js'
import { onChildStart, onWorkerStart } from '../clock/cpu-wait/switch-on.js'
import { Patches, type Undo } from '../platform/patch.js'
import { inNode } from '../platform/place.js'
import { builtin, runtimeName } from '../platform/realm.js'
import { Object } from '../text/builtins.js'
import { noteSign } from './sightings.js'
import { hookOnce } from './source.js'

/** The binding behind `spawnSync` and `execSync`. Their exports cannot be wrapped for those who import them by name. */
export function syncSpawner(): object {
  const process = builtin!('process') as unknown as {
    binding(name: string): object
    execArgv: string[]
    env: NodeJS.ProcessEnv
  }
  try {
    // With that flag, asking prints a warning.
    const warns =
      /pending.deprecation/i.test(`${process.execArgv.join()} ${process.env.NODE_OPTIONS}`) ||
      process.env.NODE_PENDING_DEPRECATION
    return warns || runtimeName() !== 'Node' ? {} : process.binding('spawn_sync')
  } catch {
    return {}
  }
}

function watchInPage(): Undo {
  function note(construct: () => object): object {
    noteSign('worker')
    return construct()
  }
  return hookOnce(globalThis, 'workers', (patches) => patches.construction(globalThis, 'Worker', note))
}

function watchInNode(): Undo {
  const patches = new Patches()
  function listen<T>(name: string, listener: (message: T) => void): void {
    const channel = builtin!('diagnostics_channel').channel(name)
    channel.subscribe(listener as (message: unknown) => void)
    patches.add(() => channel.unsubscribe(listener as (message: unknown) => void))
  }
  function noteChild(): void {
    noteSign('child process')
    onChildStart()
  }
  listen('worker_threads', ({ worker }: { worker: Worker }) => {
    noteSign('worker')
    onWorkerStart(worker)
  })
  listen('child_process', noteChild)
  patches.method(syncSpawner(), 'spawn', function (original, args) {
    noteChild()
    return whileBlocked(() => original.apply(this, args))
  })
  if (!Object.isFrozen(globalThis.Atomics)) {
    patches.method(globalThis.Atomics, 'wait', function (original, args) {
      return whileBlocked(() => original.apply(this, args))
    })
  }
  return patches.undo
}

/** Follows the Workers and child processes that tests start. They make no spans, but they work for the test. */
export const watchWorkers = inNode ? watchInNode : watchInPage

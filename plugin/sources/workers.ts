import { bus } from '../clock/bus.js'
import { Patches, type Undo } from '../platform/patch.js'
import { inNode } from '../platform/place.js'
import { builtin, runtimeName } from '../platform/realm.js'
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

/** What starts up in a Worker or a child process cannot be seen, so a timeout's message says when one was started. */
export function watchWorkers(): Undo {
  function note(): void {
    noteSign('worker')
    bus.ledger.cpu?.noteOwnThread()
  }
  if (!inNode) {
    const noted = (construct: () => object): object => {
      note()
      return construct()
    }
    return hookOnce(globalThis, 'workers', (patches) => patches.construction(globalThis, 'Worker', noted))
  }
  const process = builtin!('process').on('worker', note)
  const noteChild = (): void => noteSign('child process')
  const children = builtin!('diagnostics_channel').channel('child_process')
  children.subscribe(noteChild)
  const patches = new Patches()
  patches.add(() => process.off('worker', note))
  patches.add(() => children.unsubscribe(noteChild))
  patches.method(syncSpawner(), 'spawn', function (original, args) {
    noteChild()
    return original.apply(this, args)
  })
  return patches.undo
}

import type { Undo } from '../platform/patch.js'
import { builtin } from '../platform/realm.js'
import { noteSign } from './sightings.js'
import { hookOnce } from './source.js'

/** What compiles in a Worker cannot be seen, so a timeout's message says when one was started. */
export function watchWorkers(): Undo {
  const note = (): void => noteSign('worker')
  if (!builtin) {
    const noted = (construct: () => object): object => {
      note()
      return construct()
    }
    return hookOnce(globalThis, 'workers', (patches) => patches.construction(globalThis, 'Worker', noted))
  }
  const process = builtin('process').on('worker', note)
  return () => process.off('worker', note)
}

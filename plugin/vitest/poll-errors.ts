// `expect.poll` keeps its last error to itself, so the assertions that it makes are watched as they fail.
import { Patches, type Undo } from '../platform/patch.js'
import type { VitestApi } from './types.js'

/** The latest poll is the one that hears. */
const listeners: ((error: unknown) => void)[] = []
const patches = new Patches()
let chai: VitestApi['chai'] | undefined

export function useChaiOf(vitest: VitestApi): void {
  chai = vitest.chai
}

function hook({ Assertion, util }: VitestApi['chai']): void {
  patches.method(Assertion.prototype as object, 'assert', function (original, args) {
    try {
      return original.apply(this, args)
    } catch (error) {
      if (util.flag(this, 'poll')) listeners.at(-1)?.(error)
      throw error
    }
  })
}

export function watchPollErrors(listener: (error: unknown) => void): Undo {
  if (!listeners.length && chai) hook(chai)
  listeners.push(listener)
  return () => {
    if (listeners.includes(listener)) listeners.splice(listeners.indexOf(listener), 1)
    if (!listeners.length) patches.undo()
  }
}

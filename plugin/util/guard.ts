// Keeps a fault in the plugin's bookkeeping from reaching the code under test. If a patch's hook throws, its whole part
// is switched off for the rest of the worker's life, and the watched call goes on. A check that needs that part then
// fails. The steps that the plugin adds to Vitest's runner judge tests and do not just watch them, so they are not guarded.
import { PREFIX } from './check.js'
import { notify } from './notices.js'
import { describePart, kindsSeenBy, type Patched } from './patch-table.js'

const switchedOff = new Set<Patched>()
/** The part whose hook is running. The callbacks that a hook leaves behind are guarded in its name. */
let observing: Patched | undefined

/** Each listener is called when a part has just been switched off. */
export const switchOffListeners = new Set<(part: Patched, error: unknown) => void>()

function switchOff(part: Patched, error: unknown): void {
  if (switchedOff.has(part)) return
  switchedOff.add(part)
  // The error's message may quote an argument of the test's, which could be a secret.
  const name = error instanceof Error ? error.name : 'an error'
  notify(`Its hook on ${describePart(part)} threw ${name}, and was switched off. Please report this.`)
  for (const listener of switchOffListeners) listener(part, error)
}

export const isSwitchedOff = (part: Patched): boolean => switchedOff.has(part)

/**
 * A check must not pass because a hook has failed. `isNeeded` picks the kinds of compile that the check has to see.
 * @throws Error if the hook for such a kind has been switched off.
 */
export function checkHooksAreOn(check: string, isNeeded: (kind: string) => boolean): void {
  for (const part of switchedOff) {
    const kind = kindsSeenBy(part).find(isNeeded)
    if (!kind) continue
    throw new Error(
      `${PREFIX} ${check} cannot be judged: the plugin's hook on ${describePart(part)} failed and was switched off, ` +
        `so it no longer sees ${kind}. Please report this.`,
    )
  }
}

/** Makes the call that a hook watches. A hook that has to change an argument does so in its `args` first. */
export type Proceed = () => unknown

/**
 * Runs `hook` round a call of the test's. If the hook itself throws, the test gets what `call` gives, and `call` is made
 * unless the hook has made it already.
 */
export function observe<Self, Original>(
  part: Patched,
  hook: (this: Self, proceed: Proceed, args: never, original: Original) => unknown,
  call: (original: Original, self: Self, args: unknown[]) => unknown,
  original: Original,
  self: Self,
  args: unknown[],
): unknown {
  if (switchedOff.size && switchedOff.has(part)) return call(original, self, args)
  let state = 'not made' as 'not made' | 'returned' | 'threw'
  let outcome: unknown
  function proceed(): unknown {
    const inside = observing
    observing = undefined
    try {
      outcome = call(original, self, args)
      state = 'returned'
      return outcome
    } catch (error) {
      state = 'threw'
      throw (outcome = error)
    } finally {
      observing = inside
    }
  }

  const outer = observing
  observing = part
  try {
    return hook.call(self, proceed, args as never, original)
  } catch (error) {
    if (state !== 'threw' || !Object.is(error, outcome)) switchOff(part, error)
    if (state === 'threw') throw outcome
    return state === 'returned' ? outcome : proceed()
  } finally {
    observing = outer
  }
}

/**
 * Guards bookkeeping that the platform calls, such as a listener: if `callback` throws, `part` is switched off. The
 * callback still runs once its part is off, so that a span which an earlier call opened is still closed.
 */
export function guard<Args extends unknown[]>(
  part: Patched,
  callback: (...args: Args) => unknown,
): (...args: Args) => void {
  return (...args) => {
    const outer = observing
    observing = part
    try {
      callback(...args)
    } catch (error) {
      switchOff(part, error)
    } finally {
      observing = outer
    }
  }
}

/** Guards a callback in the name of the hook that is running. Outside any hook it is left as it is. */
export function inheritGuard<Args extends unknown[]>(callback: (...args: Args) => void): (...args: Args) => void {
  return observing ? guard(observing, callback) : callback
}

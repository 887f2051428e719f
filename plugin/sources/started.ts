// What tests have started that they may be waiting for. It is described only once a test has failed.
import { bus } from '../clock/bus.js'
import { mayBelongTo, type Owner } from '../clock/owner.js'
import { CallSite } from '../platform/call-site.js'
import { now } from '../platform/realm.js'

/** Plain facts, for the messages to put into words. */
export type Started =
  | { is: 'child process'; program: string; args: string[]; blockedFor?: number }
  | { is: 'Worker' }
  | { is: 'connection'; to: string }
  | { is: 'request'; method: string; origin: string }
  | { is: 'action'; name: string }
  | { is: 'GPU call'; name: string }
  | { is: 'poll'; callback: () => void; lastError?: unknown }

export type Pending = Started & { callSite: CallSite }

/** Gives undefined once the thing is over. */
type Look = () => Started | undefined

const MOST_KEPT = 1000
const started = new Set<{ owner: Owner | undefined; time: number; look: Look; callSite: CallSite }>()

/** The function returned forgets it again. */
export function noteStarted(look: Look, callSite = new CallSite().release()): () => void {
  const entry = { owner: bus.findOwner(), time: now(), look, callSite }
  started.add(entry)
  if (started.size > MOST_KEPT) started.delete(started.values().next().value!)
  return () => started.delete(entry)
}

/** The same for an object, which this must not keep alive. */
export function noteStartedObject<T extends object>(object: T, look: (object: T) => Started | undefined): void {
  const reference = new WeakRef(object)
  noteStarted(() => reference.deref() && look(reference.deref()!))
}

export function pendingOf(owner: Owner): Pending[] {
  const own = [...started].filter((entry) => entry.time >= owner.start && mayBelongTo(entry.owner, owner))
  return own.flatMap(({ look, callSite }) => {
    const thing = look()
    return thing ? [{ ...thing, callSite }] : []
  })
}

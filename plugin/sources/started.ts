// What tests have started that they may be waiting for. It is described only once a test has failed.
import { bus } from '../clock/bus.js'
import { mayBelongTo, type Owner } from '../clock/owner.js'
import type { CallSite } from '../platform/call-site.js'
import { now } from '../platform/realm.js'

/** Plain facts, for the messages to put into words. */
export type Pending =
  | { is: 'child process'; command: string[] }
  | { is: 'blocking child process'; command: string[]; ms: number }
  | { is: 'Worker' }
  | { is: 'connection'; to: string }
  | { is: 'request'; method: string; url: string }
  | { is: 'action'; name: string }
  | { is: 'GPU call'; name: string }
  | { is: 'poll'; callback: () => void; callSite: CallSite; lastError?: unknown }

/** Gives undefined once the thing is over. */
type Look = () => Pending | undefined

const MOST_KEPT = 1000
const started = new Set<{ owner: Owner | undefined; time: number; look: Look }>()

/** The function returned forgets it again. */
export function noteStarted(look: Look): () => void {
  const entry = { owner: bus.findOwner(), time: now(), look }
  started.add(entry)
  if (started.size > MOST_KEPT) started.delete(started.values().next().value!)
  return () => started.delete(entry)
}

/** The same for an object, which this must not keep alive. */
export function noteStartedObject<T extends object>(object: T, look: (object: T) => Pending | undefined): void {
  const reference = new WeakRef(object)
  noteStarted(() => reference.deref() && look(reference.deref()!))
}

export function pendingOf(owner: Owner): Pending[] {
  const own = [...started].filter((entry) => entry.time >= owner.start && mayBelongTo(entry.owner, owner))
  return own.flatMap(({ look }) => look() ?? [])
}

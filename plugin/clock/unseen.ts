// Signs of compiling that no span can cover. A timeout's message mentions those that fell within it.
import { now, shared } from './realm.js'

export type Sign = 'worker' | 'first use' | 'dawn' | 'dawn under fake timers' | 'lavapipe busy'

const lastSeen = shared('unseen', () => new Map<Sign, number>())

export function noteSign(sign: Sign): void {
  lastSeen.set(sign, now())
}

export function seenSince(sign: Sign, time: number): boolean {
  return (lastSeen.get(sign) ?? -Infinity) >= time
}

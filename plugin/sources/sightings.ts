// What the sources have seen besides spans.
import { now } from '../platform/realm.js'
import { registry } from '../platform/registry.js'

/** A sign of compiling that no span can cover. A timeout's message mentions those that fell within it. */
export type Sign =
  'worker' | 'child process' | 'wasm' | 'first use' | 'no primer' | 'dawn' | 'dawn under fake timers' | 'lavapipe busy'

export interface Sightings {
  lastSeen: Map<Sign, number>
  /** The GPUs that have compiled something, for the report. */
  adapters: Set<string>
}

export const { lastSeen, adapters } = (registry.sightings ??= { lastSeen: new Map(), adapters: new Set() })

export function noteSign(sign: Sign): void {
  lastSeen.set(sign, now())
}

export function seenSince(sign: Sign, time: number): boolean {
  return (lastSeen.get(sign) ?? -Infinity) >= time
}

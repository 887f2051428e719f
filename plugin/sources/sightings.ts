// What the sources have seen besides spans.
import { now } from '../platform/realm.js'

/** A sign of compiling that no span can cover. A timeout's message mentions those that fell within it. */
export type Sign =
  | 'worker'
  | 'child process'
  | 'wasm'
  | 'first use'
  | 'no primer'
  | 'samples textures'
  | 'dawn'
  | 'dawn under fake timers'
  | 'lavapipe busy'

const lastSeen = new Map<Sign, number>()

/** The GPUs that have compiled something, for the report. */
export const adapters = new Set<string>()

export function noteSign(sign: Sign): void {
  lastSeen.set(sign, now())
}

export function seenSince(sign: Sign, time: number): boolean {
  return (lastSeen.get(sign) ?? -Infinity) >= time
}

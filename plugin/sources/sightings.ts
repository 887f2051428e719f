// What the sources have seen besides spans.
import type { Clock } from '../clock/clock.js'
import { whenDone } from '../util/outcome.js'
import { afterThisCode, now } from '../util/realm.js'

/** A sign of compiling that no span can cover. A timeout's message mentions those that fell within it. */
export type Sighting =
  | 'worker'
  | 'child process'
  | 'wasm'
  | 'first use'
  | 'no primer'
  | 'samples textures'
  | 'dawn'
  | 'dawn under fake timers'
  | 'lavapipe busy'

const lastSeen = new Map<Sighting, number>()

/** The GPUs that have compiled something, for the report. */
export const adapters = new Set<string>()

export function noteSighting(sign: Sighting): void {
  lastSeen.set(sign, now())
}

export function seenSince(sign: Sighting, time: number): boolean {
  return (lastSeen.get(sign) ?? -Infinity) >= time
}

let hasHardware = false

/** Notes a GPU that has compiled something. */
export function noteAdapter(name: string | undefined, isSoftware: boolean): void {
  if (name) adapters.add(name)
  hasHardware ||= !isSoftware
}

function beginGpuWait(clock: Clock): () => void {
  return clock.beginGpuWait(hasHardware)
}

/** Makes a call that blocks the thread until GPU work is done, and counts the time as a wait for the GPU. */
export function blockOnGpuWork<T>(clock: Clock, call: () => T): T {
  const end = beginGpuWait(clock)
  try {
    return call()
  } finally {
    end()
  }
}

/**
 * Makes a call whose promise waits for GPU work. The wait counts only from the next microtask on, because the test is
 * not waiting while the code that made the call is still running.
 */
export function awaitGpuWork<T>(clock: Clock, call: () => T, onDone?: () => void): T {
  let end: (() => void) | undefined
  let isDone = false
  afterThisCode(() => {
    if (!isDone) end = beginGpuWait(clock)
  })
  return whenDone(call, () => {
    isDone = true
    end?.()
    onDone?.()
  })
}

import { bus } from '../clock/bus.js'
import { whenDone } from '../platform/outcome.js'
import { afterThisCode } from '../platform/realm.js'
import { adapters } from './sightings.js'

let hasHardware = false

/** Notes a GPU that has compiled something. */
export function noteAdapter(name: string | undefined, isSoftware: boolean): void {
  if (name) adapters.add(name)
  hasHardware ||= !isSoftware
}

function beginGpuWait(): () => void {
  return bus.beginGpuWait(hasHardware)
}

/** For a call that holds the thread until GPU work is done. */
export function blockOnGpuWork<T>(call: () => T): T {
  const end = beginGpuWait()
  try {
    return call()
  } finally {
    end()
  }
}

/** For a call whose promise waits for GPU work. The test is not waiting while the code that made the call goes on. */
export function awaitGpuWork<T>(call: () => T, onDone?: () => void): T {
  let end: (() => void) | undefined
  let isDone = false
  afterThisCode(() => {
    if (!isDone) end = beginGpuWait()
  })
  return whenDone(call, () => {
    isDone = true
    end?.()
    onDone?.()
  })
}

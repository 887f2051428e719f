import { bus } from '../clock/bus.js'
import { adapters } from './sightings.js'

let hasHardware = false

/** Notes a GPU that has compiled something. */
export function noteAdapter(name: string | undefined, isSoftware: boolean): void {
  if (name) adapters.add(name)
  hasHardware ||= !isSoftware
}

/** The test is waiting for GPU work until the function returned is called. */
export function beginGpuWait(): () => void {
  return bus.ledger.beginWait(hasHardware ? 'hardware' : 'software')
}

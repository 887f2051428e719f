import type { StartLimit, Timeouts } from './timeouts.js'
import { Vitest4Timeouts } from './v4/timeouts.js'
import { Vitest5Timeouts } from './v5/timeouts.js'

const BY_MAJOR = { 4: Vitest4Timeouts, 5: Vitest5Timeouts }

/** `major` is that of the adapter that the host has chosen. */
export function createTimeouts(major: number, start: StartLimit): Timeouts {
  return new BY_MAJOR[major as keyof typeof BY_MAJOR](start)
}

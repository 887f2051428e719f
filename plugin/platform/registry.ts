// The state that every copy of this package in a realm shares. Each entry point is a bundle with a copy of its own.
// oxlint-disable no-restricted-imports -- only types, so that all that is shared stands in one list
import type { Bus } from '../clock/bus.js'
import type { HostState } from '../host/plugin.js'
import type { Sightings } from '../sources/sightings.js'
import type { Source } from '../sources/source.js'
import type { TimerState } from '../toolkit/timers/state.js'
import type { TestWorker } from '../worker/install.js'
import type { Clock, Platform } from './realm.js'

interface Registry {
  clock?: Clock
  platform?: Platform
  bus?: Bus
  timers?: TimerState
  /** The first copy's hooks serve all, so a source can keep its state in its own modules. */
  sources?: Record<string, Source>
  sightings?: Sightings
  worker?: TestWorker
  host?: HostState
}

/** Raise it when a released entry changes its shape, and bridge the old one as toolkit/first-release.ts does. */
const VERSION = 2

export const registry: Registry = ((globalThis as Record<symbol, Registry>)[
  Symbol.for(`vitest-compile-clock.v${VERSION}`)
] ??= {})

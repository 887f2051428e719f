// V8's inspector, in Node and in Chromium.
import type { Awaits } from '../protocol.js'
import type { Undo } from './patch.js'

/** A session of the DevTools protocol: https://chromedevtools.github.io/devtools-protocol/ */
export interface DevTools {
  /** Resolves to undefined if the command fails. */
  send<T>(this: void, method: string, parameters?: object): Promise<T | undefined>
  on<T>(this: void, event: string, listener: (parameters: T) => void): Undo
}

/** What a test's own thread can learn about itself. */
export interface Inspector extends Pick<DevTools, 'send'> {
  /**
   * Finds where the test is suspended by taking a heap snapshot. No snapshot is taken if `isWanted` returns false when
   * its turn comes.
   */
  findAwaits(marker: string, isWanted: () => boolean): Promise<Awaits | 'too large' | undefined>
  /** Adds `ms` to the time that the whole run has spent finding the causes of timeouts, and returns the new total. */
  addLookTime(ms: number): number
  /** Whether a debugger may be attached, and so may hold the thread at a breakpoint. */
  isOpen(): boolean
}

/** For a runtime that has no inspector. */
export const NO_INSPECTOR: Inspector = {
  send: () => Promise.resolve(undefined),
  findAwaits: () => Promise.resolve(undefined),
  addLookTime: () => 0,
  isOpen: () => false,
}

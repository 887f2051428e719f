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
  /** Takes a heap snapshot, unless `isWanted` says by then that it has come too late. */
  findAwaits(marker: string, isWanted: () => boolean): Promise<Awaits | 'too large' | undefined>
  /** Adds to the ms that the whole run has spent looking at timeouts, and returns them. */
  addLookTime(ms: number): number
  /** A debugger may be attached, and hold the thread at a breakpoint. */
  isOpen(): boolean
}

/** For a runtime that has none. */
export const NO_INSPECTOR: Inspector = {
  send: () => Promise.resolve(undefined),
  findAwaits: () => Promise.resolve(undefined),
  addLookTime: () => 0,
  isOpen: () => false,
}

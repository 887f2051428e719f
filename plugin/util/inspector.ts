// V8's inspector for the test's own thread.
import type { Awaits } from '../protocol.js'

export interface Inspector {
  /** Resolves to undefined if the command fails. */
  send<T>(method: string, parameters?: object): Promise<T | undefined>
  /** The global object in which expressions are evaluated. */
  mainRealm(): object
  /** The function that `beginPause` returns ends the pause. No other code runs in between. */
  findAwaits(marker: string, beginPause: () => () => void): Promise<Awaits | 'too large' | undefined>
  /** Adds to the ms that the whole run has spent looking at timeouts, and returns them. */
  addLookTime(ms: number): number
}

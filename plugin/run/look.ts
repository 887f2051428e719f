// The look that the plugin takes at a test which has timed out, to say where it is. Nothing else runs meanwhile, and
// its time is in no `Timing`.
import type { Clock } from '../clock/clock.js'
import { timers } from '../util/realm.js'

/** In ms. A look holds the run back for no longer, however slow the machine is. */
export const LONGEST_LOOK = 15_000

/** The looks of one test file, of which only one goes on at a time. */
export class Looks {
  readonly #clock: Clock
  #current: { done: Promise<void>; resumeClock: () => void } | undefined

  constructor(clock: Clock) {
    this.#clock = clock
  }

  /** Undefined unless a look is going on. Whatever runs next must await it. */
  get pending(): Promise<void> | undefined {
    return this.#current?.done
  }

  /**
   * Pauses the clock while the look that `start` begins goes on. Undefined if `start` finds nothing to look at, or if
   * another look is going on.
   */
  take(start: () => Promise<unknown> | undefined): Promise<void> | undefined {
    if (this.#current) return undefined
    const resumeClock = this.#clock.pause()
    const looking = start()
    if (!looking) {
      resumeClock()
      return undefined
    }
    const done = new Promise<void>((resolve) => {
      const end = (): void => {
        timers.clearTimeout(timer)
        resumeClock()
        if (this.#current?.done === done) this.#current = undefined
        resolve()
      }
      const timer = timers.setTimeout(end, LONGEST_LOOK)
      looking.then(end, end)
    })
    this.#current = { done, resumeClock }
    return done
  }

  /** A hook may end by itself during its look. Vitest then starts the next hook at once, whose time must count. */
  onLimitStart(): void {
    this.#current?.resumeClock()
  }
}

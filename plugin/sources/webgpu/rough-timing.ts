// In a page, the waits around a small compile add about as much time to the run as they take off the clock.
import { bus } from '../../clock/bus.js'
import { shared } from '../../platform/shared.js'

export type Step = 'module' | 'pipeline' | 'async pipeline'

/** So many async pipelines in a row are timed in full. A test with fewer would save next to nothing. */
const SHORTEST_SWEEP = 8
/** In characters. The GPU process reads such a shader in a few ms, which is all that goes uncredited. */
const LONGEST_SOURCE = 8000
/** More steps than this at once are a batch, whose uncredited time would add up before the clock could show it. */
const MOST_AT_ONCE = 8

/** Tells which of one device's steps can do without synchronous fences. */
export class SmallSteps {
  #awaitedInARow = 0
  #stepsSinceWait = 0

  /** Notes the next step. True for a small module, and for a small async pipeline in a sweep of them. */
  add(step: Step, sourceLength: number): boolean {
    const needsFences = step === 'pipeline' || sourceLength > LONGEST_SOURCE
    this.#stepsSinceWait = needsFences ? 0 : this.#stepsSinceWait + 1
    if (needsFences || this.#stepsSinceWait > MOST_AT_ONCE) {
      this.#awaitedInARow = 0
      return false
    }
    return step === 'module' || this.#awaitedInARow >= SHORTEST_SWEEP
  }

  /** A compile has ended in the background. Those of one batch count once. */
  noteAwaited(): void {
    if (this.#stepsSinceWait) this.#awaitedInARow++
    this.#stepsSinceWait = 0
  }
}

/** True while no verdict and no measurement needs each compile timed in full. */
export function mayTimeRoughly(): boolean {
  return !bus.isMeasured && !shared.listeners.size && bus.findOwner()?.hasTimeToSpare === true
}

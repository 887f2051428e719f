// A library that builds a pipeline for each shape makes hundreds of small ones, and awaits each. Synchronous fences
// around those add as much time to the run as they take off the clock.

export type Step = 'module' | 'pipeline' | 'async pipeline'

/** So many pipelines in a row are timed in full. A test with fewer would save next to nothing. */
const SHORTEST = 8
/** In characters. The GPU process reads such a shader in a few ms, which is all that goes uncredited. */
const LONGEST_SOURCE = 8000
/** More steps than this at once are a batch, whose uncredited time would add up before the clock could show it. */
const MOST_AT_ONCE = 8

/** Tells when one device is in a run of small async pipelines. */
export class Sweep {
  #awaited = 0
  #stepsSinceAwait = 0

  /** Notes the device's next step. True if that is part of a sweep. */
  add(step: Step, sourceLength: number): boolean {
    this.#stepsSinceAwait++
    const breaksIt = step === 'pipeline' || sourceLength > LONGEST_SOURCE || this.#stepsSinceAwait > MOST_AT_ONCE
    if (breaksIt) this.#awaited = 0
    return this.#awaited >= SHORTEST
  }

  /** A compile has ended in the background. Those of one batch count once. */
  noteAwaited(): void {
    if (this.#stepsSinceAwait) this.#awaited++
    this.#stepsSinceAwait = 0
  }
}

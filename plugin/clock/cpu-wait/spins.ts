// A loop such as `while (Date.now() < end);` takes as long on any machine, so it is no more excused than a sleep.
// It is known by how fast it reads the clock.
import { Patches, type Undo } from '../../platform/patch.js'
import { afterThisCode, now } from '../../platform/realm.js'
import { Object, Reflect } from '../../text/builtins.js'

/** Code that reads the clock this often in one ms does next to nothing else. */
const READS = 1000
/** In ms. After a longer break, the reads may be those of another loop, with real work in between. */
const LONGEST_BREAK = 250

/** The function returned is to be called at each reading. `onSpin` gets the ms that have newly proved to be a spin. */
export function spinDetector(onSpin: (ms: number) => void, clock = now): () => void {
  let reads = 0
  let countedFrom = -Infinity
  /** Undefined once the code that was spinning has returned. */
  let spunUntil: number | undefined

  function onManyReads(): void {
    const from = countedFrom
    countedFrom = clock()
    if (countedFrom - from > 1) return
    if (spunUntil === undefined) afterThisCode(() => (spunUntil = undefined))
    // If it goes on after a break, the loop had lost its core.
    const start = spunUntil !== undefined && from - spunUntil <= LONGEST_BREAK ? spunUntil : from
    spunUntil = countedFrom
    onSpin(spunUntil - start)
  }

  return () => {
    if (++reads < READS) return
    reads = 0
    onManyReads()
  }
}

export function watchSpins(onSpin: (ms: number) => void): Undo {
  const patches = new Patches()
  const onRead = spinDetector(onSpin)
  for (const clock of [globalThis.Date, Reflect.getPrototypeOf(Object(globalThis.performance) as object)!]) {
    if (!Reflect.getOwnPropertyDescriptor(clock, 'now')?.writable) continue
    patches.method(clock, 'now', function (original) {
      onRead()
      return original.call(this)
    })
  }
  return patches.undo
}

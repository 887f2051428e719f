// lavapipe, Mesa's software driver, builds a pipeline under a lock that a running kernel holds. A compile that meets
// a busy queue there lasts as long as the kernel does, so it earns only while the queue is known to be idle.
import type { Clock } from '../../clock/clock.js'
import type { LiveSpan } from '../../clock/span.js'
import { unspied } from '../../util/originals.js'
import { noteSighting } from '../sightings.js'
import { keepPolling, pollIsFaked } from './dawn.js'

export function isLavapipe(info: Partial<GPUAdapterInfo>): boolean {
  return (
    (info.vendor === 'mesa' && info.architecture === 'software') ||
    /llvmpipe|lavapipe/i.test(`${info.device} ${info.description}`)
  )
}

const TEXTURE_BINDING = 0x04
/** The pauses before each try at the lock, in ms. The driver's thread needs a moment to pick a submit up. */
const PICK_UP = [0.3, 1]

/**
 * Blocks while the driver works on what was just submitted. Making a texture view does that, because it needs the same
 * lock.
 */
export function waitForLock(device: GPUDevice): void {
  for (const ms of PICK_UP) {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms)
    const texture = unspied(unspied(device).createTexture({ size: [1, 1], format: 'r8unorm', usage: TEXTURE_BINDING }))
    texture.createView()
    texture.destroy()
  }
}

export const locks = new WeakMap<GPUQueue, SharedLock>()

export class SharedLock {
  readonly #clock: Clock
  #submitted = 0
  #finished = 0
  #watching = false
  readonly #compiles = new Set<LiveSpan>()

  constructor(clock: Clock) {
    this.#clock = clock
  }

  get busy(): boolean {
    const busy = this.#finished < this.#submitted
    if (busy) noteSighting('lavapipe busy')
    return busy
  }

  /** From now on `span` is a background span whenever the queue is idle. */
  admit(span: LiveSpan): void {
    this.#compiles.add(span)
    this.#clock.shift(span, this.busy ? 'queued' : 'background')
  }

  release(span: LiveSpan): void {
    this.#compiles.delete(span)
  }

  onSubmit(queue: GPUQueue): void {
    if (this.#submitted++ === this.#finished) this.#shiftAll()
    if (!this.#watching) this.#watch(queue)
  }

  #shiftAll(): void {
    for (const span of this.#compiles) this.admit(span)
  }

  /**
   * Finds out when the queue is idle again. Only one `onSubmittedWorkDone` is pending at a time, however many submits
   * there are.
   */
  #watch(queue: GPUQueue): void {
    this.#watching = !pollIsFaked()
    if (!this.#watching) return
    const submitted = this.#submitted
    const onDone = (): void => {
      this.#watching = false
      this.#finished = submitted
      if (submitted < this.#submitted) this.#watch(queue)
      else this.#shiftAll()
    }
    keepPolling(unspied(queue).onSubmittedWorkDone().then(onDone, onDone))
  }
}

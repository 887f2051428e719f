// A driver compiles a program again for each state that it is drawn in. Asking WebGL for that state at every draw would
// be slow, so the calls that set it are followed, and kept as a hash.
import { isPrimitive } from '../../util/originals.js'

/** A hash of numbered settings, which changes in constant time. A value of 0 is the same as one that was never set. */
class Settings {
  hash = 0
  readonly #parts = new Map<number, number>()

  set(setting: number, value: number): void {
    const part = value && mix(setting, value)
    this.hash ^= (this.#parts.get(setting) ?? 0) ^ part
    this.#parts.set(setting, part)
  }
}

/** A setting of each draw buffer. `OES_draw_buffers_indexed` sets one buffer's, and a plain call sets them all. */
class PerBuffer {
  #common = 0
  #exceptions: Settings | undefined

  get hash(): number {
    return this.#common ^ (this.#exceptions?.hash ?? 0)
  }

  setAll(value: number): void {
    this.#common = value
    this.#exceptions = undefined
  }

  setOne(buffer: number, value: number): void {
    this.#exceptions ??= new Settings()
    this.#exceptions.set(buffer, value ^ this.#common)
  }
}

export const numberOf = (argument: unknown): number => (isPrimitive(argument) ? Number(argument) : 0)

export function mix(hash: number, value: unknown): number {
  const mixed = Math.imul(hash ^ (hash >>> 15), 0x2c1b3c6d) + (value as number) + 1
  return Math.imul(mixed ^ (mixed >>> 13), 0x297a2d39)
}

/** Hashes the arguments of a call, which are numbers and booleans. */
export function hashOf(values: Iterable<unknown>): number {
  let hash = 0
  for (const value of values) hash = mix(hash, typeof value === 'number' ? value : Number(Boolean(value)))
  return hash
}

interface Target {
  /** Textures and renderbuffers, by where they are attached. */
  attachments: Map<number, object | null>
  drawBuffers: number
}

/** The hash of each texture's and renderbuffer's format. */
export const formats = new WeakMap<object, number>()
const targets = new WeakMap<object, Target>()
const vertexArrays = new WeakMap<object, Settings>()
const newTarget = (): Target => ({ attachments: new Map(), drawBuffers: 0 })

function stateFor<T>(states: WeakMap<object, T>, object: object, create: () => T): T {
  if (!states.has(object)) states.set(object, create())
  return states.get(object)!
}

export class DrawState {
  /** Depth, stencil, faces, coverage and queries. */
  readonly fixed = new Settings()
  readonly colorMask = new PerBuffer()
  readonly blends = new PerBuffer()
  /** The blend function and equation matter only while blending is on. */
  readonly blendFunc = new PerBuffer()
  readonly blendEquation = new PerBuffer()
  readonly #canvas = newTarget()
  readonly #defaultVertices = new Settings()
  target = this.#canvas
  vertices = this.#defaultVertices

  bindTarget(framebuffer: object | null | undefined): void {
    this.target = framebuffer ? stateFor(targets, framebuffer, newTarget) : this.#canvas
  }

  bindVertices(array: object | null | undefined): void {
    this.vertices = array ? stateFor(vertexArrays, array, () => new Settings()) : this.#defaultVertices
  }

  hashFor(primitive: unknown): number {
    let hash = mix(mix(mix(this.fixed.hash, this.vertices.hash), this.target.drawBuffers), numberOf(primitive))
    hash = mix(mix(hash, this.colorMask.hash), this.blends.hash)
    if (this.blends.hash) hash = mix(mix(hash, this.blendFunc.hash), this.blendEquation.hash)
    if (this.target === this.#canvas) return hash
    for (const [point, image] of this.target.attachments) if (image) hash ^= mix(point, formats.get(image) ?? 0)
    return hash
  }
}

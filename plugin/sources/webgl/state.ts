// What is known of each WebGL context, shader and program, and how one step of a compile is timed.
import type { Clock } from '../../clock/clock.js'
import type { GpuWork } from '../../clock/gpu-work.js'
import type { LiveSpan, SpanInit } from '../../clock/span.js'
import { unspied } from '../../util/originals.js'
import { LINE_WIDTH } from '../gpu-process/canvases.js'
import { awaitGpu, blockOnGpu, fenceBeforeCompile } from '../gpu-process/waits.js'
import { awaitGpuWork } from '../sightings.js'
import { nextId, timeCall } from '../source.js'
import { DrawState } from './draw-state.js'
import { type Gl, waitForDraws } from './waits.js'

export const kind = 'webgl'

/** A shader or a program. */
export interface Compilable {
  /** The hash of a shader's source. */
  hash: string
  /** What a program's next link depends on besides its shaders. */
  settings?: Map<string, string>
  name?: string
  /** A shader's source, which is kept only with `keepSources`. */
  text?: string
  compile?: LiveSpan
  /** True until something has waited for the last compile or link. */
  pending?: boolean
  polled?: boolean
  /** The hashes of the states that a program has been drawn in since its link. */
  drawnIn?: Set<number>
  samplesTextures?: boolean
}

class Context implements GpuWork {
  /** A context that is lost and restored starts with nothing compiled, and so gets a new id. */
  id = nextId()
  readonly gl: WeakRef<Gl>
  readonly #clock: Clock
  mark = 0
  isSoftware = false
  program: Compilable | undefined
  drawState = new DrawState()

  constructor(clock: Clock, gl: Gl) {
    this.#clock = clock
    this.gl = new WeakRef(gl)
    if (gl.canvas instanceof EventTarget) {
      unspied<EventTarget>(gl.canvas).addEventListener('webglcontextlost', this, true)
    }
  }

  handleEvent(): void {
    this.id = nextId()
    this.drawState = new DrawState()
  }

  finish(): Promise<void> | undefined {
    const gl = this.gl.deref()
    return gl && awaitGpuWork(this.#clock, () => awaitGpu(() => blockOnGpu(() => waitForDraws(gl))))
  }
}

/** The state of each context. Each of a context's extension objects is a key for the same state. */
export const contexts = new WeakMap<object, Context>()
export const compilables = new WeakMap<object, Compilable>()

export function contextOf(clock: Clock, gl: Gl): Context {
  let context = contexts.get(gl)
  if (!context) contexts.set(gl, (context = new Context(clock, gl)))
  return context
}

export function compilableOf(object: object): Compilable {
  let subject = compilables.get(object)
  if (!subject) compilables.set(object, (subject = { hash: '' }))
  return subject
}

export function stepOf({ compile }: Compilable): SpanInit {
  return { kind, label: compile!.label, counting: 'never', stepOf: compile }
}

export function methodsLike(object: object, pattern: RegExp): string[] {
  return Object.keys(object).filter((name) => pattern.test(name))
}

/**
 * Times one step of a compile between two round trips to the GPU process. That process works through commands in order,
 * and a round trip waits for those but not for draws to execute. The trip before the span keeps earlier commands out of
 * it, and the trip inside the span waits for this call's work.
 */
export function timeStep<T>(clock: Clock, context: Gl, init: SpanInit, call: (span: LiveSpan) => T): T {
  clock.noteGpuUse()
  const gl = unspied(context)
  const fence = (): unknown => gl.getParameter(LINE_WIDTH)
  function callAndFence(span: LiveSpan): T {
    const result = call(span)
    fence()
    return result
  }
  return timeCall(clock, init, callAndFence, fenceBeforeCompile(fence))
}

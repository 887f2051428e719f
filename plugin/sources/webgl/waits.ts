// Waits for a WebGL context's draws to be executed, and draws primers. A primer is a draw that changes no pixel, but
// makes the driver compile. Every function here leaves the context's state as it found it.
import { isPrimitive, unspied } from '../../util/originals.js'
import { timers } from '../../util/realm.js'

export type Gl = WebGLRenderingContext | WebGL2RenderingContext

/**
 * The methods of a context that the plugin itself calls. They are captured so that no spy or hook hears those calls.
 */
export const OWN_CALLS =
  `isContextLost getParameter getExtension getAttachedShaders isEnabled enable disable scissor flush
  createFramebuffer bindFramebuffer deleteFramebuffer createRenderbuffer bindRenderbuffer deleteRenderbuffer bindBuffer
  renderbufferStorage framebufferRenderbuffer pixelStorei readPixels fenceSync getSyncParameter deleteSync`.split(/\s+/)

/**
 * For each draw call, the positions of its vertex count and its instance count among the arguments. A call that is not
 * listed gets no primer.
 */
const COUNTS: Record<string, [vertices: number, instances?: number]> = {
  drawArrays: [2],
  drawElements: [1],
  drawRangeElements: [3],
  drawArraysInstanced: [2, 3],
  drawElementsInstanced: [1, 4],
  drawArraysInstancedANGLE: [2, 3],
  drawElementsInstancedANGLE: [1, 4],
}

const isGl2 = (gl: Gl): gl is WebGL2RenderingContext => 'fenceSync' in gl

/**
 * Blocks until all draws so far are done. `finish()` does not wait for them, so this reads a pixel from a framebuffer
 * of its own.
 */
export function blockOnDraws(context: Gl): void {
  const gl = unspied(context)
  if (gl.isContextLost()) return
  const restores: (() => void)[] = []
  function change<T>(parameter: GLenum, set: (value: T) => void, value: T): void {
    const before = gl.getParameter(parameter) as T
    restores.push(() => set(before))
    set(value)
  }

  const [target, binding] = isGl2(gl)
    ? [gl.READ_FRAMEBUFFER, gl.READ_FRAMEBUFFER_BINDING]
    : [gl.FRAMEBUFFER, gl.FRAMEBUFFER_BINDING]
  const framebuffer = gl.createFramebuffer()
  const renderbuffer = gl.createRenderbuffer()
  change(binding, (value) => gl.bindFramebuffer(target, value), framebuffer)
  change(gl.RENDERBUFFER_BINDING, (value) => gl.bindRenderbuffer(gl.RENDERBUFFER, value), renderbuffer)
  if (isGl2(gl)) {
    change(gl.PIXEL_PACK_BUFFER_BINDING, (value) => gl.bindBuffer(gl.PIXEL_PACK_BUFFER, value), null)
    for (const name of [gl.PACK_ROW_LENGTH, gl.PACK_SKIP_PIXELS, gl.PACK_SKIP_ROWS]) {
      change(name, (value: number) => gl.pixelStorei(name, value), 0)
    }
  }
  gl.renderbufferStorage(gl.RENDERBUFFER, gl.RGBA4, 1, 1)
  gl.framebufferRenderbuffer(target, gl.COLOR_ATTACHMENT0, gl.RENDERBUFFER, renderbuffer)
  gl.readPixels(0, 0, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, new Uint8Array(4))
  for (const restore of restores) restore()
  gl.deleteFramebuffer(framebuffer)
  gl.deleteRenderbuffer(renderbuffer)
}

/** Like `blockOnDraws`, but polls a fence and leaves the thread free. WebGL 1 has no fences, so there it blocks. */
export async function waitForDraws(context: Gl): Promise<void> {
  const gl = unspied(context)
  if (!isGl2(gl)) return blockOnDraws(context)
  const fence = gl.fenceSync(gl.SYNC_GPU_COMMANDS_COMPLETE, 0)
  if (!fence) return
  gl.flush()
  while (gl.getSyncParameter(fence, gl.SYNC_STATUS) === gl.UNSIGNALED) {
    await new Promise<void>((resolve) => timers.setTimeout(resolve, 0))
  }
  gl.deleteSync(fence)
}

/** Whether a draw has no vertices or no instances. A driver skips such a draw, and so compiles nothing for it. */
export function drawsNothing(name: string, args: unknown[]): boolean {
  return COUNTS[name]?.some((index) => args[index!] === 0) ?? false
}

/** The arguments for a primer of this draw: one triangle at most. Undefined where there is no safe one. */
export function primerFor(gl: Gl, name: string, args: unknown[]): unknown[] | undefined {
  const [vertices, instances] = COUNTS[name] ?? []
  if (!args.every(isPrimitive)) return undefined
  // Transform feedback would record the primer's vertices.
  if (vertices === undefined || (isGl2(gl) && unspied(gl).getParameter(gl.TRANSFORM_FEEDBACK_ACTIVE))) return undefined
  return args.map((value, index) =>
    index === vertices ? Math.min(3, Number(value)) : index === instances ? Math.min(1, Number(value)) : value,
  )
}

/** Draws where no fragment passes, so that no pixel, depth, stencil or occlusion query changes. */
export function drawNothing(context: Gl, draw: () => void): void {
  const gl = unspied(context)
  const box = gl.getParameter(gl.SCISSOR_BOX) as [number, number, number, number] | null
  if (!box) return // the context is lost
  const wasOn = gl.isEnabled(gl.SCISSOR_TEST)
  gl.enable(gl.SCISSOR_TEST)
  gl.scissor(0, 0, 0, 0)
  try {
    draw()
  } finally {
    gl.scissor(...box)
    if (!wasOn) gl.disable(gl.SCISSOR_TEST)
  }
}

// Waits for a WebGL context's draws to be executed, and the primer that needs them. None leaves a trace in its state.
import { isPrimitive, unspied } from '../../util/originals.js'
import { timers } from '../../util/realm.js'

export type Gl = WebGLRenderingContext | WebGL2RenderingContext

/** What the plugin calls for itself. */
export const OWN_CALLS =
  `isContextLost getParameter getExtension getAttachedShaders isEnabled enable disable scissor flush
  createFramebuffer bindFramebuffer deleteFramebuffer createRenderbuffer bindRenderbuffer deleteRenderbuffer bindBuffer
  renderbufferStorage framebufferRenderbuffer pixelStorei readPixels fenceSync getSyncParameter deleteSync`.split(/\s+/)

/** Where each draw call has its count of vertices, and of instances. Those not here get no primer. */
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

/** Blocks until all draws so far are done. `finish()` does not, so it reads a pixel from a framebuffer of its own. */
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

/** The same, without holding the thread where the context has fences. */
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

/** A driver skips such a draw, and so compiles nothing for it. */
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

// Hooks the calls that change the draw state in a way that makes SwiftShader compile again, as found by measuring. The
// viewport, the scissor, the blend colour, the stencil's reference, and a vertex attribute's stride and offset cause no
// compile, and are left out.
import type { Clock } from '../../clock/clock.js'
import { unspied } from '../../util/originals.js'
import type { Patches } from '../../util/patch.js'
import { type DrawState, formats, hashOf, numberOf } from './draw-state.js'
import { contextOf, contexts } from './state.js'
import type { Gl } from './waits.js'

// oxlint-disable-next-line typescript/no-explicit-any -- they are WebGL's arguments, as it has accepted them
type Follow = (state: DrawState, args: any[], gl: Gl) => void

const BLEND = 0x0be2
/** CULL_FACE, DEPTH_TEST, STENCIL_TEST, POLYGON_OFFSET_FILL, SAMPLE_ALPHA_TO_COVERAGE, SAMPLE_COVERAGE, RASTERIZER_DISCARD. */
const SWITCHES = new Set([0x0b44, 0x0b71, 0x0b90, 0x8037, 0x809e, 0x80a0, 0x8c89])
const READ_FRAMEBUFFER = 0x8ca8
const RENDERBUFFER_BINDING = 0x8ca7
/** The binding of each texture target: 2D, 3D and 2D array. The others are a cube map's. */
const BINDINGS: Record<number, number> = { 0x0de1: 0x8069, 0x806f: 0x806a, 0x8c1a: 0x8c1d }
const CUBE_MAP_BINDING = 0x8514
/** The most samples that a pixel has, and so the steps in which a coverage value can matter. */
const SAMPLES = 16
const FRONT = 0x0404
const BACK = 0x0405

const setting =
  (id: number): Follow =>
  ({ fixed }, args) =>
    fixed.set(id, hashOf(args))
type BufferSetting = 'colorMask' | 'blendFunc' | 'blendEquation'
const allBuffers =
  (name: BufferSetting): Follow =>
  (state, args) =>
    state[name].setAll(hashOf(args))
const oneBuffer =
  (name: BufferSetting): Follow =>
  (state, [buffer, ...args]) =>
    state[name].setOne(numberOf(buffer), hashOf(args))
const switchTo =
  (isOn: boolean): Follow =>
  (state, [name]) => {
    if (name === BLEND) state.blends.setAll(Number(isOn))
    else if (SWITCHES.has(name)) state.fixed.set(name, Number(isOn))
  }
const attribute =
  (part: number, valueOf: (args: unknown[]) => number): Follow =>
  ({ vertices }, args) =>
    vertices.set(4 * numberOf(args[0]) + part, valueOf(args))

/** For the stencil, which has a setting for each face. */
function bothFaces(id: number, isSeparate: boolean, valueOf: (args: unknown[]) => number = hashOf): Follow {
  return ({ fixed }, args) => {
    const value = valueOf(isSeparate ? args.slice(1) : args)
    if (!isSeparate || args[0] !== BACK) fixed.set(id, value)
    if (!isSeparate || args[0] !== FRONT) fixed.set(id + 1, value)
  }
}

const withoutReference = ([test, , mask]: unknown[]): number => hashOf([test, mask])

const attach =
  (at: number): Follow =>
  ({ target }, args) =>
    args[0] !== READ_FRAMEBUFFER && target.attachments.set(numberOf(args[1]), args[at])

function noteFormat(gl: Gl, binding: number, format: unknown[]): void {
  const image = unspied(gl).getParameter(binding) as object | null
  if (image) formats.set(image, hashOf(format))
}

const textureFormat =
  (typeOf: (args: unknown[]) => unknown): Follow =>
  (_, args, gl) =>
    noteFormat(gl, BINDINGS[numberOf(args[0])] ?? CUBE_MAP_BINDING, [args[2], typeOf(args)])

const CALLS: Record<string, Follow> = {
  enable: switchTo(true),
  disable: switchTo(false),
  blendFunc: allBuffers('blendFunc'),
  blendFuncSeparate: allBuffers('blendFunc'),
  blendEquation: allBuffers('blendEquation'),
  blendEquationSeparate: allBuffers('blendEquation'),
  colorMask: allBuffers('colorMask'),
  enablei: ({ blends }, [, buffer]) => blends.setOne(numberOf(buffer), 1),
  disablei: ({ blends }, [, buffer]) => blends.setOne(numberOf(buffer), 0),
  blendFunci: oneBuffer('blendFunc'),
  blendFuncSeparatei: oneBuffer('blendFunc'),
  blendEquationi: oneBuffer('blendEquation'),
  blendEquationSeparatei: oneBuffer('blendEquation'),
  colorMaski: oneBuffer('colorMask'),
  sampleCoverage: ({ fixed }, [value, invert]) => fixed.set(3, hashOf([Math.round(SAMPLES * numberOf(value)), invert])),
  depthFunc: setting(4),
  depthMask: setting(5),
  cullFace: setting(6),
  frontFace: setting(7),
  beginQuery: ({ fixed }) => fixed.set(8, 1),
  endQuery: ({ fixed }) => fixed.set(8, 0),
  stencilFunc: bothFaces(10, false, withoutReference),
  stencilFuncSeparate: bothFaces(10, true, withoutReference),
  stencilOp: bothFaces(12, false),
  stencilOpSeparate: bothFaces(12, true),
  stencilMask: bothFaces(14, false),
  stencilMaskSeparate: bothFaces(14, true),

  bindVertexArray: (state, [array]) => state.bindVertices(array),
  enableVertexAttribArray: attribute(0, () => 1),
  disableVertexAttribArray: attribute(0, () => 0),
  vertexAttribPointer: attribute(1, (args) => hashOf(args.slice(1, 4))),
  vertexAttribIPointer: attribute(1, (args) => hashOf(args.slice(1, 3))),
  vertexAttribDivisor: attribute(2, (args) => Number(args[1] !== 0)),

  bindFramebuffer: (state, [target, framebuffer]) => target !== READ_FRAMEBUFFER && state.bindTarget(framebuffer),
  drawBuffers: ({ target }, [buffers]) => (target.drawBuffers = hashOf(Array.isArray(buffers) ? buffers : [])),
  framebufferTexture2D: attach(3),
  framebufferTextureLayer: attach(2),
  framebufferRenderbuffer: attach(3),
  renderbufferStorage: (_, args, gl) => noteFormat(gl, RENDERBUFFER_BINDING, [args[1]]),
  renderbufferStorageMultisample: (_, args, gl) => noteFormat(gl, RENDERBUFFER_BINDING, args.slice(1, 3)),
  // In WebGL 1 the type is a part of the format.
  texImage2D: textureFormat((args) => args[args.length === 6 ? 4 : 7]),
  texImage3D: textureFormat((args) => args[8]),
  texStorage2D: textureFormat(() => 0),
  texStorage3D: textureFormat(() => 0),
}

/** `owner` is the prototype of a context, or of an extension, whose calls have a suffix. */
export function hookDrawState(clock: Clock, patches: Patches, owner: object): void {
  for (const [name, follow] of Object.entries(CALLS)) {
    for (const suffix of ['', 'OES', 'ANGLE', 'WEBGL']) {
      patches.method('webgl', owner, name + suffix, function (proceed, args) {
        const result = proceed()
        follow((contexts.get(this) ?? contextOf(clock, this as Gl)).drawState, args, this as Gl)
        return result
      })
    }
  }
}

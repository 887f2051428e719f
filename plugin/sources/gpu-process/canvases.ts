// Knows a page's GPU canvases, and lends a WebGL context for round trips to the GPU process.
import type { Clock } from '../../clock/clock.js'
import { captureClasses, unspied } from '../../util/originals.js'
import { patchOnce, prototypeOf, type Undo } from '../../util/patch.js'
import { blockOnGpu } from './waits.js'

type Gl = WebGLRenderingContext

/** Asking for this parameter blocks until the GPU process has answered. */
export const LINE_WIDTH = 0x0b21
/**
 * The most ms that are credited for making the plugin's own context. Making a context also waits for the test's work in
 * the GPU process, which must not be credited.
 */
const SET_UP = 25
export const gpuCanvases = new WeakSet<object>()
let theirs: WeakRef<Gl>[] = []
/** The plugin's own WebGL context, or null once making one has failed. */
let own: Gl | null | undefined
let hasMadeOne = false

/** A page may hold 16 contexts, and loses one at the 17th. So the plugin has its own only while the page has none. */
function releaseOwn(): void {
  if (!own) return
  unspied(own).getExtension('WEBGL_lose_context')?.loseContext()
  own = undefined
}

function roundTrip(gl: Gl): void {
  unspied(gl).getParameter(LINE_WIDTH)
}

function createContext(): Gl | null {
  const gl = createCanvas()?.getContext('webgl', { alpha: false, antialias: false, depth: false }) ?? null
  if (gl) roundTrip(gl) // the first one finishes the set-up
  return gl
}

function findContext(clock: Clock): Gl | null {
  const isLive = (gl: Gl | null | undefined): gl is Gl => Boolean(gl) && !unspied(gl!).isContextLost()
  if (isLive(own) || own === null) return own
  theirs = theirs.filter((each) => each.deref())
  const borrowed = theirs.map((each) => each.deref()).find(isLive)
  if (borrowed) return borrowed
  // Only the making of the first context is credited. Each credit may hide some of the test's own work, and that must
  // not add up.
  own = hasMadeOne ? createContext() : clock.creditAsCompileTime('webgpu', createContext, SET_UP)
  hasMadeOne = true
  return own
}

let Canvas: typeof OffscreenCanvas | undefined

/** A canvas of one pixel that no spy and no hook sees. */
export function createCanvas(): OffscreenCanvas | undefined {
  return Canvas && unspied(new Canvas(1, 1))
}

/**
 * Returns a function that blocks until the GPU process has worked through the commands sent so far. The function does
 * not wait for kernels to run.
 */
export function findRoundTrip(clock: Clock): (() => void) | undefined {
  const gl = findContext(clock)
  return gl ? () => roundTrip(gl) : undefined
}

export function watchCanvases(): Undo {
  return patchOnce(globalThis, 'canvases', (patches) => {
    Canvas = globalThis.OffscreenCanvas
    const glCalls = ['getParameter', 'getExtension', 'isContextLost']
    captureClasses(globalThis, {
      OffscreenCanvas: ['getContext'],
      WebGLRenderingContext: glCalls,
      WebGL2RenderingContext: glCalls,
    })
    patches.add(releaseOwn)
    for (const name of ['HTMLCanvasElement', 'OffscreenCanvas']) {
      patches.method('gpuReads', prototypeOf(globalThis, name) ?? {}, 'getContext', function (proceed, args) {
        const type = typeof args[0] === 'string' && /web(?:gl|gpu)/.exec(args[0])?.[0]
        if (!type || gpuCanvases.has(this)) return proceed()
        if (type === 'webgl') releaseOwn()
        const context = blockOnGpu(proceed)
        if (context) gpuCanvases.add(this)
        if (context && type === 'webgl') theirs.push(new WeakRef(context as Gl))
        return context
      })
    }
  })
}

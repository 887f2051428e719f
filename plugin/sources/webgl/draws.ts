// Drivers do most of a program's compile at its first draw, and again in each new draw state.
import type { Clock } from '../../clock/clock.js'
import type { Proceed } from '../../util/guard.js'
import { type Patches, patchOnce } from '../../util/patch.js'
import { blockOnGpu } from '../gpu-process/waits.js'
import { blockOnGpuWork, noteSighting } from '../sightings.js'
import { EagerWishes, timeCall } from '../source.js'
import { hookDrawState } from './state-hooks.js'
import { type Compilable, contextOf, contexts, kind, methodsLike, stepOf, timeStep } from './state.js'
import { blockOnDraws, drawNothing, drawsNothing, type Gl, primerFor } from './waits.js'

const DRAW = /^(?:multiDraw|draw(?:Arrays|Elements|Range))/

export const webGlEager = new EagerWishes()

/**
 * The most draw states that are remembered for one program. This bounds the memory and the primers of a test that
 * sweeps through states.
 */
const MOST_STATES = 10_000

function prime(clock: Clock, gl: Gl, program: Compilable, drawPrimer: () => void): void {
  blockOnGpuWork(clock, () => blockOnGpu(() => blockOnDraws(gl)))
  timeCall(clock, stepOf(program), () => {
    drawNothing(gl, drawPrimer)
    blockOnDraws(gl)
  })
}

function drawInNewState(
  clock: Clock,
  gl: Gl,
  program: Compilable,
  name: string,
  args: unknown[],
  draw: Proceed,
  drawPrimer: (args: unknown[]) => unknown,
): unknown {
  const isFirst = program.drawnIn!.size === 1
  const { isSoftware } = contextOf(clock, gl)
  if (isFirst && isSoftware && program.samplesTextures) noteSighting('samples textures')
  const wantsPrimer = webGlEager.shouldPrime(isSoftware)
  const primer = wantsPrimer ? primerFor(gl, name, args) : undefined
  if (primer) prime(clock, gl, program, () => drawPrimer(primer))
  if (primer) return draw()
  // ANGLE on Metal compiles inside each draw that has a new state, so every such draw is timed.
  if (isFirst) noteSighting(wantsPrimer ? 'no primer' : 'first use')
  return timeStep(clock, gl, stepOf(program), draw)
}

function hookCalls(clock: Clock, patches: Patches, owner: object): void {
  hookDrawState(clock, patches, owner)
  for (const name of methodsLike(owner, DRAW)) {
    patches.method('webgl', owner, name, function (proceed, args, original) {
      const context = contexts.get(this)
      if (!context) return proceed()
      clock.noteGpuUse()
      clock.gpuWork.add(context)
      const states = context.program?.drawnIn
      const state = context.drawState.hashFor(args[0])
      if (!states || states.has(state) || states.size > MOST_STATES || drawsNothing(name, args)) {
        return proceed()
      }
      states.add(state)
      return drawInNewState(clock, context.gl.deref()!, context.program!, name, args, proceed, (primer) =>
        original.apply(this, primer),
      )
    })
  }
}

export function hookDraws(clock: Clock, patches: Patches, prototype: Gl): void {
  hookCalls(clock, patches, prototype)
  patches.method('webgl', prototype, 'getExtension', function (proceed) {
    const extension = proceed() as object | null
    if (!extension || contexts.has(extension)) return extension
    contexts.set(extension, contextOf(clock, this))
    const owner = Object.getPrototypeOf(extension) as object
    patches.add(patchOnce(owner, kind, (into) => hookCalls(clock, into, owner)))
    return extension
  })
}

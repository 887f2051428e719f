// Drivers do most of a program's compile at its first draw, and again in each new draw state.
import type { Clock } from '../../clock/clock.js'
import type { Method, Patches } from '../../util/patch.js'
import { blockOnGpu } from '../gpu-process/waits.js'
import { blockOnGpuWork, noteSign } from '../sightings.js'
import { EagerWishes, hookOnce, timeCall } from '../source.js'
import { hookDrawState } from './state-hooks.js'
import { type Compilable, contextOf, contexts, kind, methodsLike, stepOf, timeStep } from './state.js'
import { blockOnDraws, drawNothing, drawsNothing, type Gl, primerFor } from './waits.js'

const DRAW = /^(?:multiDraw|draw(?:Arrays|Elements|Range))/

export const webGlEager = new EagerWishes()

/** Of one program. It bounds the memory and the primers of a test that sweeps through states. */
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
  draw: Method<void>,
): unknown {
  const isFirst = program.drawnIn!.size === 1
  const { isSoftware } = contextOf(clock, gl)
  if (isFirst && isSoftware && program.samplesTextures) noteSign('samples textures')
  const wantsPrimer = webGlEager.shouldPrime(isSoftware)
  const primer = wantsPrimer ? primerFor(gl, name, args) : undefined
  if (primer) prime(clock, gl, program, () => draw(primer))
  if (primer || !isFirst) return draw(args)
  noteSign(wantsPrimer ? 'no primer' : 'first use')
  return timeStep(clock, gl, stepOf(program), () => draw(args))
}

function hookCalls(clock: Clock, patches: Patches, owner: object): void {
  hookDrawState(clock, patches, owner)
  for (const name of methodsLike(owner, DRAW)) {
    patches.method('webgl', owner, name, function (original, args) {
      const context = contexts.get(this)
      if (!context) return original.apply(this, args)
      clock.noteGpuUse()
      clock.gpuWork.add(context)
      const states = context.program?.drawnIn
      const state = context.drawState.hashFor(args[0])
      if (!states || states.has(state) || states.size > MOST_STATES || drawsNothing(name, args)) {
        return original.apply(this, args)
      }
      states.add(state)
      return drawInNewState(clock, context.gl.deref()!, context.program!, name, args, (drawn) =>
        original.apply(this, drawn),
      )
    })
  }
}

export function hookDraws(clock: Clock, patches: Patches, prototype: Gl): void {
  hookCalls(clock, patches, prototype)
  patches.method('webgl', prototype, 'getExtension', function (original, args) {
    const extension = original.apply(this, args) as object | null
    if (!extension || contexts.has(extension)) return extension
    contexts.set(extension, contextOf(clock, this))
    const owner = Object.getPrototypeOf(extension) as object
    patches.add(hookOnce(owner, kind, (into) => hookCalls(clock, into, owner)))
    return extension
  })
}

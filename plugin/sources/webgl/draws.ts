// Drivers do most of a program's compile at its first draw, and again in each new draw state.
import { bus } from '../../clock/bus.js'
import type { Method, Patches } from '../../platform/patch.js'
import { now } from '../../platform/realm.js'
import { Object } from '../../text/builtins.js'
import { blockOnGpu } from '../gpu-process/waits.js'
import { blockOnGpuWork } from '../gpu-wait.js'
import { noteSign } from '../sightings.js'
import { EagerWishes, hookOnce, timeCall } from '../source.js'
import { hookDrawState } from './state-hooks.js'
import { type Compilable, contextOf, contexts, kind, methodsLike, stepOf, timeStep } from './state.js'
import { blockOnDraws, drawNothing, drawsNothing, type Gl, primerFor } from './waits.js'

const DRAW = /^(?:multiDraw|draw(?:Arrays|Elements|Range))/

export const webGlEager = new EagerWishes()

/** In ms. A primer that took less only waited for its own round trip. */
const IDLE_PRIMER = 3
/** After this many such primers in a row, priming the program's new states does not pay. */
const MOST_IDLE_PRIMERS = 8
const MOST_STATES = 10_000

function prime(gl: Gl, program: Compilable, drawPrimer: () => void): void {
  blockOnGpuWork(() => blockOnGpu(() => blockOnDraws(gl)))
  const start = now()
  timeCall(stepOf(program), () => {
    drawNothing(gl, drawPrimer)
    blockOnDraws(gl)
  })
  program.idlePrimers = now() - start < IDLE_PRIMER ? program.idlePrimers! + 1 : 0
}

function drawInNewState(gl: Gl, program: Compilable, name: string, args: unknown[], draw: Method<void>): unknown {
  const isFirst = program.drawnIn!.size === 1
  const { isSoftware } = contextOf(gl)
  if (isFirst && isSoftware && program.samplesTextures) noteSign('samples textures')
  const wantsPrimer = webGlEager.shouldPrime(isSoftware)
  const primer = wantsPrimer && program.idlePrimers! < MOST_IDLE_PRIMERS ? primerFor(gl, name, args) : undefined
  if (primer) prime(gl, program, () => draw(primer))
  if (primer || !isFirst) return draw(args)
  noteSign(wantsPrimer ? 'no primer' : 'first use')
  return timeStep(gl, stepOf(program), () => draw(args))
}

function hookCalls(patches: Patches, owner: object): void {
  hookDrawState(patches, owner)
  for (const name of methodsLike(owner, DRAW)) {
    patches.method(owner, name, function (original, args) {
      const context = contexts.get(this)
      if (!context) return original.apply(this, args)
      bus.gpuWork.add(context)
      const states = context.program?.drawnIn
      const state = context.drawState.hashFor(args[0])
      if (!states || states.has(state) || states.size > MOST_STATES || drawsNothing(name, args)) {
        return original.apply(this, args)
      }
      states.add(state)
      return drawInNewState(context.gl.deref()!, context.program!, name, args, (drawn) => original.apply(this, drawn))
    })
  }
}

export function hookDraws(patches: Patches, prototype: Gl): void {
  hookCalls(patches, prototype)
  patches.method(prototype, 'getExtension', function (original, args) {
    const extension = original.apply(this, args) as object | null
    if (!extension || contexts.has(extension)) return extension
    contexts.set(extension, contextOf(this))
    const owner = Object.getPrototypeOf(extension) as object
    patches.add(hookOnce(owner, kind, (into) => hookCalls(into, owner)))
    return extension
  })
}

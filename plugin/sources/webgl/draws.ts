// Drivers do most of a program's compile at its first draw.
import { bus } from '../../clock/bus.js'
import type { Method, Patches } from '../../platform/patch.js'
import { Object } from '../../text/builtins.js'
import { blockOnGpu } from '../gpu-process/waits.js'
import { noteSign } from '../sightings.js'
import { EagerWishes, hookOnce, timeCall } from '../source.js'
import { type Compilable, contextOf, contexts, kind, methodsLike, stepOf, timeStep } from './state.js'
import { blockOnDraws, drawNothing, drawsNothing, type Gl, primerFor } from './waits.js'

const DRAW = /^(?:multiDraw|draw(?:Arrays|Elements|Range))/

export const webGlEager = new EagerWishes()

export function hookDraws(patches: Patches, prototype: Gl): void {
  function firstDraw(gl: Gl, program: Compilable, name: string, args: unknown[], draw: Method<void>): unknown {
    program.undrawn = false
    const wantsPrimer = webGlEager.shouldPrime(contextOf(gl).isSoftware)
    const primer = wantsPrimer ? primerFor(gl, name, args) : undefined
    if (!primer) {
      noteSign(wantsPrimer ? 'no primer' : 'first use')
      return timeStep(gl, stepOf(program), () => draw(args))
    }
    blockOnGpu(() => blockOnDraws(gl))
    timeCall(stepOf(program), () => {
      drawNothing(gl, () => draw(primer))
      blockOnDraws(gl)
    })
    return draw(args)
  }

  function hookCalls(owner: object, into: Patches): void {
    for (const name of methodsLike(owner, DRAW)) {
      into.method(owner, name, function (original, args) {
        const context = contexts.get(this)
        if (!context) return original.apply(this, args)
        bus.gpuWork.add(context)
        if (!context.program?.undrawn || drawsNothing(name, args)) return original.apply(this, args)
        return firstDraw(context.gl.deref()!, context.program, name, args, (drawn) => original.apply(this, drawn))
      })
    }
  }

  hookCalls(prototype, patches)
  patches.method(prototype, 'getExtension', function (original, args) {
    const extension = original.apply(this, args) as object | null
    if (!extension || contexts.has(extension)) return extension
    contexts.set(extension, contextOf(this))
    const owner = Object.getPrototypeOf(extension) as object
    if (methodsLike(owner, DRAW).length) patches.add(hookOnce(owner, kind, (into) => hookCalls(owner, into)))
    return extension
  })
}

import { bus } from '../clock/bus.js'
import { fingerprint } from '../clock/fingerprint.js'
import { addGpuWork, type GpuWork } from '../clock/gpu-work.js'
import { type Method, Patches, type Undo } from '../clock/patch.js'
import { shared, timers } from '../clock/realm.js'
import type { LiveSpan, SpanInit } from '../clock/span.js'
import { noteSign } from '../clock/unseen.js'
import { adapters, here, hookOnce, nextId, timeCall } from './source.js'
import { blockOnDraws, drawNothing, type Gl, primerFor, waitForDraws } from './webgl-waits.js'

const kind = 'webgl'
const DRAW = /^(?:multiDraw|draw(?:Arrays|Elements|Range))/
/** These wait for their first argument, a shader or a program, to finish compiling. */
const QUERY = /^(?:get(?:(?:Shader|Program)(?:Parameter|InfoLog)|Active\w+|\w+Location|Uniform(?:BlockIndex|Indices)?|TransformFeedbackVarying)|validateProgram|uniformBlockBinding)$/
const COMPLETION_STATUS = 0x91b1
/** DELETE_STATUS, SHADER_TYPE and ATTACHED_SHADERS are answered without the compiler. */
const INSTANT = new Set<unknown>([0x8b80, 0x8b4f, 0x8b85])
const LINE_WIDTH = 0x0b21

/** A shader or a program. */
interface Unit {
  /** A shader's source; a program's settings that affect its link. */
  hash: string
  name?: string
  compile?: LiveSpan
  /** Nothing has waited for its last compile or link yet. */
  pending?: boolean
  polled?: boolean
  undrawn?: boolean
}

class Context implements GpuWork {
  readonly id = nextId()
  readonly gl: WeakRef<Gl>
  mark = 0
  program: Unit | undefined

  constructor(gl: Gl) {
    this.gl = new WeakRef(gl)
  }

  finish(): Promise<void> | undefined {
    const gl = this.gl.deref()
    return gl && waitForDraws(gl)
  }
}

/** By context, and by each of its extensions. */
const contexts = new WeakMap<object, Context>()
const units = new WeakMap<object, Unit>()
const eagerUsers = shared('webgl-eager', () => ({ count: 0 }))

function contextOf(gl: Gl): Context {
  let context = contexts.get(gl)
  if (!context) contexts.set(gl, (context = new Context(gl)))
  return context
}

function unitOf(object: object): Unit {
  let unit = units.get(object)
  if (!unit) units.set(object, (unit = { hash: '' }))
  return unit
}

function stepOf({ compile }: Unit): Omit<SpanInit, 'mode'> {
  return { kind, label: compile!.label, counting: 'never', stepOf: compile }
}

function hook(patches: Patches, prototype: Gl): void {
  const { getParameter, getExtension, getAttachedShaders } = prototype as unknown as Record<string, Method<Gl>>
  const methods = (object: object, pattern: RegExp): string[] => Object.keys(object).filter((name) => pattern.test(name))

  /**
   * The GPU process works through commands in order, and a round trip to it waits for that but not for execution.
   * One before the span keeps earlier commands out of it; one inside brings this call's work in.
   */
  function timeStep<T>(gl: Gl, init: Omit<SpanInit, 'mode'>, call: (span: LiveSpan) => T): T {
    getParameter!.call(gl, LINE_WIDTH)
    return timeCall(init, (span) => {
      const result = call(span)
      getParameter!.call(gl, LINE_WIDTH)
      return result
    })
  }

  function timeQuery(gl: Gl, unit: Unit | undefined, call: () => unknown): unknown {
    if (!unit?.pending) return call()
    unit.pending = false
    return timeStep(gl, stepOf(unit), call)
  }

  /** Polls by itself, so that the span ends with the compile and not at the user's next look. */
  function timePolled(unit: Unit, isDone: () => unknown): void {
    const span = bus.open({ ...stepOf(unit), mode: 'background' })
    unit.polled = true
    function poll(): void {
      if (unit.pending && isDone() === false) return void timers.setTimeout(poll, 1)
      unit.polled = false
      bus.close(span)
    }
    timers.setTimeout(poll, 1)
  }

  function firstDraw(gl: Gl, program: Unit, name: string, args: unknown[], draw: (args: unknown[]) => unknown): unknown {
    program.undrawn = false
    noteSign('first use')
    const primer = eagerUsers.count ? primerFor(gl, name, args) : undefined
    if (!primer) return timeStep(gl, stepOf(program), () => draw(args))
    blockOnDraws(gl)
    timeCall(stepOf(program), () => (drawNothing(gl, () => draw(primer)), blockOnDraws(gl)))
    return draw(args)
  }

  function hookDraws(owner: object, into: Patches): void {
    for (const name of methods(owner, DRAW)) {
      into.method(owner, name, (original) => function (...args) {
        const context = contexts.get(this)
        if (!context) return original.apply(this, args)
        addGpuWork(context)
        if (!context.program?.undrawn) return original.apply(this, args)
        return firstDraw(context.gl.deref()!, context.program, name, args, (drawn) => original.apply(this, drawn))
      })
    }
  }

  /** Calls back once the real method has accepted its arguments. */
  function after(name: string, then: Method<Gl>): void {
    patches.method(prototype, name, (original) => function (...args) {
      const result = original.apply(this, args)
      if (args[0]) then.apply(this, args)
      return result
    })
  }

  after('shaderSource', (shader: object, source: unknown) => {
    const text = String(source)
    // three.js and others name their shaders so. Split and joined, as a slice would keep the whole text alive.
    const name = /^#define SHADER_NAME[ \t]+(\S+)/m.exec(text)?.[1]?.split('').join('')
    Object.assign(unitOf(shader), { hash: fingerprint(text), name })
  })
  for (const name of ['bindAttribLocation', 'transformFeedbackVaryings']) {
    after(name, (program: object, ...settings) => (unitOf(program).hash = fingerprint(unitOf(program).hash + settings.join())))
  }
  for (const name of ['deleteShader', 'deleteProgram']) after(name, (object: object) => (unitOf(object).pending = false))

  patches.method(prototype, 'compileShader', (original) => function (...args) {
    const shader = units.get(args[0])
    if (!shader) return original.apply(this, args)
    return timeStep(this, { kind, label: shader.name ?? 'shader', counting: 'never', callSite: here() }, (compile) => {
      Object.assign(shader, { compile, pending: true })
      return original.apply(this, args)
    })
  })

  patches.method(prototype, 'linkProgram', (original) => function (...args) {
    if (!(args[0] instanceof WebGLProgram) || this.isContextLost()) return original.apply(this, args)
    const shaders = ((getAttachedShaders!.call(this, args[0]) as object[] | null) ?? []).map(unitOf)
    const label = shaders.find(({ name }) => name)?.name ?? 'program'
    const debug = getExtension!.call(this, 'WEBGL_debug_renderer_info') as WEBGL_debug_renderer_info | null
    if (debug) adapters.add(getParameter!.call(this, debug.UNMASKED_RENDERER_WEBGL) as string)
    return timeStep(this, { kind, label, counting: 'always', callSite: here() }, (compile) => {
      const program = Object.assign(unitOf(args[0]), { compile, pending: true, undrawn: true })
      const known = shaders.length > 0 && shaders.every(({ hash }) => hash)
      if (known) bus.identify(compile, fingerprint(program.hash + shaders.map(({ hash }) => hash).join()), contextOf(this).id)
      return original.apply(this, args)
    })
  })

  for (const name of methods(prototype, QUERY)) {
    const takesParameter = /^get(?:Shader|Program)Parameter$/.test(name)
    patches.method(prototype, name, (original) => function (...args) {
      const unit = units.get(args[0])
      if (!unit?.pending || (takesParameter && INSTANT.has(args[1]))) return original.apply(this, args)
      const call = (): unknown => original.apply(this, args)
      if (!takesParameter || args[1] !== COMPLETION_STATUS) return timeQuery(this, unit, call)
      const done = call()
      if (done === false && !unit.polled) timePolled(unit, call)
      return done
    })
  }

  patches.method(prototype, 'useProgram', (original) => function (...args) {
    const program = units.get(args[0])
    const result = program?.pending ? timeQuery(this, program, () => original.apply(this, args)) : original.apply(this, args)
    contextOf(this).program = program
    return result
  })

  hookDraws(prototype, patches)
  patches.method(prototype, 'getExtension', (original) => function (...args) {
    const extension = original.apply(this, args) as object | null
    if (!extension || contexts.has(extension)) return extension
    contexts.set(extension, contextOf(this))
    const owner = Object.getPrototypeOf(extension) as object
    if (methods(owner, DRAW).length) patches.add(hookOnce(owner, kind, (into) => hookDraws(owner, into)))
    return extension
  })
}

export function hookWebGl(eager: boolean): Undo {
  return new Patches().allOrNone((all) => {
    for (const name of ['WebGLRenderingContext', 'WebGL2RenderingContext']) {
      const prototype = (Reflect.get(globalThis, name) as { prototype?: Gl } | undefined)?.prototype
      if (prototype) all.add(hookOnce(prototype, kind, (patches) => hook(patches, prototype)))
    }
    if (!eager) return
    eagerUsers.count++
    all.add(() => eagerUsers.count--)
  }).undo
}

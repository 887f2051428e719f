// Hooks WebGL. A program's compile is spread over several calls: `compileShader`, `linkProgram`, the first query that
// waits for the result, and the first draw in each draw state. This file times the first three, and draws.ts times the
// draws. state.ts keeps what is known of each context, shader and program. state-hooks.ts follows the draw state,
// draw-state.ts hashes it, and waits.ts waits for draws to finish.
import type { Clock } from '../../clock/clock.js'
import { fingerprint } from '../../util/fingerprint.js'
import { captureMethods, isPrimitive, unspied } from '../../util/originals.js'
import { type Method, Patches, patchOnce, prototypeOf, type Undo } from '../../util/patch.js'
import { timers } from '../../util/realm.js'
import { blockOnGpu } from '../gpu-process/waits.js'
import { noteAdapter } from '../sightings.js'
import { isSoftwareDriver, nextId, type SourceContext } from '../source.js'
import { hookDraws, webGlEager } from './draws.js'
import { type Compilable, compilableOf, compilables, contextOf, kind, methodsLike, stepOf, timeStep } from './state.js'
import { type Gl, OWN_CALLS } from './waits.js'

/** Matches the methods that wait for their first argument, a shader or a program, to finish compiling. */
const QUERY =
  /^(?:get(?:(?:Shader|Program)(?:Parameter|InfoLog)|Active\w+|\w+Location|Uniform(?:BlockIndex|Indices)?|TransformFeedbackVarying)|validateProgram|uniformBlockBinding)$/
const COMPLETION_STATUS = 0x91b1
/** DELETE_STATUS, SHADER_TYPE and ATTACHED_SHADERS are answered without the compiler. */
const INSTANT = new Set<unknown>([0x8b80, 0x8b4f, 0x8b85])

/** Notes what goes into each shader and program, for labels and recompiles. */
function hookInputs(clock: Clock, patches: Patches, prototype: Gl): void {
  /** Calls back once the real method has accepted its arguments. */
  function after(name: string, then: Method<Gl>): void {
    patches.method('webgl', prototype, name, function (proceed, args) {
      const result = proceed()
      if (args[0]) then.apply(this, args)
      return result
    })
  }

  after('shaderSource', (shader: object, source: unknown) => {
    const text = isPrimitive(source) ? String(source) : ''
    // three.js and others name their shaders with this macro. The name is split and joined to copy it, as a slice would
    // keep the whole text alive.
    const name = /^#define SHADER_NAME[ \t]+(\S+)/m.exec(text)?.[1]?.split('').join('')
    Object.assign(compilableOf(shader), {
      hash: text && fingerprint(text),
      name,
      samplesTextures: /\b[iu]?sampler\w+\s/.test(text),
      text: clock.file?.sourceTexts && text,
    })
  })
  /** A setting that cannot be read makes the program unlike any other. */
  const textOf = (value: unknown): string =>
    Array.isArray(value) ? value.map(textOf).join() : isPrimitive(value) ? String(value) : `#${nextId()}`
  const set = (program: object, what: string, to: unknown): unknown =>
    (compilableOf(program).settings ??= new Map()).set(what, textOf(to))
  after('bindAttribLocation', (program: object, index: number, name: string) =>
    set(program, `at ${textOf(name)}`, index),
  )
  after('transformFeedbackVaryings', (program: object, ...settings: unknown[]) => set(program, 'varyings', settings))
  for (const name of ['deleteShader', 'deleteProgram']) {
    after(name, (object: object) => (compilableOf(object).pending = false))
  }
}

function hookCompiles(clock: Clock, patches: Patches, prototype: Gl): void {
  patches.method('webgl', prototype, 'compileShader', function (proceed, args) {
    const shader = compilables.get(args[0])
    if (!shader) return proceed()
    return timeStep(
      clock,
      this,
      { kind, label: shader.name ?? 'shader', counting: 'never', callSite: clock.sites.here() },
      (compile) => {
        Object.assign(shader, { compile, pending: true })
        return proceed()
      },
    )
  })

  patches.method('webgl', prototype, 'linkProgram', function (proceed, args) {
    const gl = unspied(this)
    if (!(args[0] instanceof WebGLProgram) || gl.isContextLost()) return proceed()
    const shaders = (gl.getAttachedShaders(args[0]) ?? []).map(compilableOf)
    const label = shaders.find(({ name }) => name)?.name ?? 'program'
    const debug = gl.getExtension('WEBGL_debug_renderer_info')
    const renderer = String(blockOnGpu((): unknown => gl.getParameter(debug?.UNMASKED_RENDERER_WEBGL ?? this.RENDERER)))
    noteAdapter(renderer, isSoftwareDriver(renderer))
    contextOf(clock, this).isSoftware = isSoftwareDriver(renderer)
    return timeStep(clock, this, { kind, label, counting: 'always', callSite: clock.sites.here() }, (compile) => {
      const program = Object.assign(compilableOf(args[0]), {
        compile,
        pending: true,
        drawnIn: new Set(),
        samplesTextures: shaders.some((shader) => shader.samplesTextures),
      })
      const hashes = shaders.map(({ hash }) => hash)
      const known = hashes.length > 0 && hashes.every(Boolean)
      const inputs = [...hashes, ...Array.from(program.settings ?? [], String)].toSorted()
      if (known) clock.identify(compile, fingerprint(inputs.join()), contextOf(clock, this).id)
      if (known) clock.file?.sourceTexts?.add(compile.fingerprint!, shaders.map(({ text }) => text).join('\n\n'))
      return proceed()
    })
  })
}

/**
 * Times a compile whose `COMPLETION_STATUS` the test is polling. The plugin polls too, so that the span ends with the
 * compile and not at the test's next poll.
 */
function timePolled(clock: Clock, subject: Compilable, isDone: () => unknown): void {
  const span = clock.open(stepOf(subject), 'background')
  subject.polled = true
  function poll(): void {
    if (subject.pending && isDone() === false) {
      timers.setTimeout(poll, 1)
      return
    }
    subject.polled = false
    clock.close(span)
  }
  timers.setTimeout(poll, 1)
}

function hookQueries(clock: Clock, patches: Patches, prototype: Gl): void {
  function timeQuery(gl: Gl, subject: Compilable | undefined, call: () => unknown): unknown {
    if (!subject?.pending) return call()
    subject.pending = false
    return timeStep(clock, gl, stepOf(subject), call)
  }

  for (const name of methodsLike(prototype, QUERY)) {
    const takesParameter = /^get(?:Shader|Program)Parameter$/.test(name)
    patches.method('webgl', prototype, name, function (proceed, args) {
      const subject = compilables.get(args[0])
      if (!subject?.pending || (takesParameter && INSTANT.has(args[1]))) return proceed()
      if (!takesParameter || args[1] !== COMPLETION_STATUS) return timeQuery(this, subject, proceed)
      const done = proceed()
      if (done === false && !subject.polled) timePolled(clock, subject, proceed)
      return done
    })
  }

  patches.method('webgl', prototype, 'useProgram', function (proceed, args) {
    const program = compilables.get(args[0])
    const result = timeQuery(this, program, proceed)
    contextOf(clock, this).program = program
    return result
  })
}

function hook(clock: Clock, patches: Patches, prototype: Gl): void {
  captureMethods(prototype, OWN_CALLS)
  captureMethods(EventTarget.prototype, ['addEventListener'])
  for (const hookPart of [hookInputs, hookCompiles, hookQueries, hookDraws]) hookPart(clock, patches, prototype)
}

export function watchWebGl({ clock, eager }: SourceContext): Undo {
  return new Patches().allOrNone((all) => {
    all.add(webGlEager.add(eager))
    for (const name of ['WebGLRenderingContext', 'WebGL2RenderingContext']) {
      const prototype = prototypeOf(globalThis, name) as Gl | undefined
      if (prototype) all.add(patchOnce(prototype, kind, (patches) => hook(clock, patches, prototype)))
    }
  }).undo
}

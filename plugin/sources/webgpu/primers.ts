// Some drivers compile at a pipeline's first dispatch or draw. A primer makes them do it in a submit of its own that
// runs no invocation, so that it can be timed without timing the user's kernel.
import type { Clock } from '../../clock/clock.js'
import type { LiveSpan, SpanInit } from '../../clock/span.js'
import { isThenable } from '../../util/check.js'
import { unspied } from '../../util/originals.js'
import type { Method, Patches } from '../../util/patch.js'
import { inNode } from '../../util/place.js'
import { blockOnGpu } from '../gpu-process/waits.js'
import { blockOnGpuWork, noteSighting } from '../sightings.js'
import { EagerWishes, timeCall } from '../source.js'
import { keepPolling, pollIsFaked } from './dawn.js'
import { findDrain } from './fences.js'
import { samplesTextures } from './identity.js'
import { locks, waitForLock } from './lavapipe.js'
import { stateOf } from './timing.js'

export const PASSES = ['GPUComputePassEncoder', 'GPURenderPassEncoder', 'GPURenderBundleEncoder'] as const

export type WebGpuGlobals = { GPUDevice: { prototype: GPUDevice }; GPUQueue: { prototype: GPUQueue } } & Partial<
  Record<(typeof PASSES)[number] | 'GPUBuffer', { prototype: object }>
>

interface Attachments {
  colors: (GPUTextureFormat | undefined)[]
  depth: GPUTextureFormat | undefined
  sampleCount: number
}

interface Unprimed {
  device: GPUDevice
  compile: LiveSpan
  /** Absent for a compute pipeline. */
  attachments: Attachments | undefined
}

/** The calls that have set up a pass, by what they set. */
type Setup = Map<string, [method: string, args: unknown[]]>

interface Primer extends Unprimed {
  setup: Setup
}

type Scratch = (GPUBuffer | GPUTexture)[]

const SETTERS = ['setPipeline', 'setBindGroup', 'setVertexBuffer', 'setImmediates']
const USES = ['dispatchWorkgroups', 'draw', 'drawIndexed'].flatMap((name) => [name, `${name}Indirect`])
const ERROR_FILTERS: GPUErrorFilter[] = ['validation', 'out-of-memory', 'internal']
// Dawn's constants are not global.
const VERTEX_BUFFER = 0x20
const INDIRECT_BUFFER = 0x100
const RENDER_ATTACHMENT = 0x10

/** Pipelines that get no primer, and that no pass has been given yet. */
const unused = new WeakSet<object>()
const unprimed = new WeakMap<object, Unprimed>()
/** The primers to run at each queue's next submit, for the pipelines that passes have used since its last one. */
const due = new WeakMap<GPUQueue, Primer[]>()
let hasPrimers = false
export const webGpuEager = new EagerWishes()

function attachmentsOf(descriptor: Partial<GPURenderPipelineDescriptor>): Attachments | undefined {
  const { vertex, fragment, depthStencil, multisample } = descriptor
  const colors = Array.from(fragment?.targets ?? [], (target) => target?.format)
  return vertex && { colors, depth: depthStencil?.format, sampleCount: multisample?.count ?? 1 }
}

/**
 * Notes a new pipeline, so that its first use runs a primer or is noted as a sighting. `result` is the pipeline, or the
 * promise of one.
 */
export function expectFirstUse(
  clock: Clock,
  result: object,
  device: GPUDevice,
  descriptor: object,
  compile: LiveSpan,
): void {
  const { lazy } = stateOf(clock, device)
  const isRender = 'vertex' in Object(descriptor)
  const primes = webGpuEager.shouldPrime(isRender ? lazy.render : lazy.compute)
  const needs = primes ? { device, compile, attachments: attachmentsOf(descriptor) } : undefined
  // SwiftShader builds all of a compute pipeline when it is created, so the first use of one has nothing left to
  // compile.
  const isComplete = lazy.render && !isRender && !lazy.compute
  hasPrimers ||= primes
  if (lazy.render && samplesTextures(descriptor)) noteSighting('samples textures')
  function remember(pipeline: unknown): void {
    if (needs) unprimed.set(pipeline as object, needs)
    else if (!isComplete) unused.add(pipeline as object)
  }
  if (isThenable(result)) result.then(remember, () => {})
  else remember(result)
}

function encodePrimer(primer: Primer, scratch: Scratch): GPUCommandBuffer {
  const { setup, attachments } = primer
  const device = unspied(primer.device)
  function keep<T extends Scratch[number]>(resource: T): T {
    scratch.push(unspied(resource))
    return resource
  }
  function replay(pass: object, vertices?: GPUBuffer): void {
    for (const [method, args] of setup.values()) {
      const given = method === 'setVertexBuffer' && args[1] ? [args[0], vertices] : args
      Reflect.apply(Reflect.get(pass, method) as Method, pass, given)
    }
  }
  const encoder = unspied(device.createCommandEncoder())

  if (!attachments) {
    const pass = unspied(encoder.beginComputePass())
    replay(pass)
    // Dawn drops a direct dispatch of size zero, with a warning.
    pass.dispatchWorkgroupsIndirect(keep(device.createBuffer({ size: 12, usage: INDIRECT_BUFFER })), 0)
    pass.end()
    return encoder.finish()
  }

  const { colors, depth, sampleCount } = attachments
  const view = (format: GPUTextureFormat): GPUTextureView =>
    unspied(keep(device.createTexture({ size: [1, 1], format, sampleCount, usage: RENDER_ATTACHMENT }))).createView()
  const pass = unspied(
    encoder.beginRenderPass({
      colorAttachments: colors.map((format) =>
        format ? { view: view(format), loadOp: 'clear', storeOp: 'store' } : null,
      ),
      ...(depth && {
        depthStencilAttachment: {
          view: view(depth),
          ...(depth.includes('depth') && { depthClearValue: 1, depthLoadOp: 'clear', depthStoreOp: 'store' }),
          ...(depth.includes('stencil') && { stencilLoadOp: 'clear', stencilStoreOp: 'store' }),
        },
      }),
    }),
  )
  // The test's own buffers may hold fewer vertices than a triangle has.
  const size = 3 * primer.device.limits.maxVertexBufferArrayStride
  replay(pass, keep(device.createBuffer({ size, usage: VERTEX_BUFFER })))
  // No fragment passes this scissor, and a vertex shader cannot write.
  pass.setScissorRect(0, 0, 0, 0)
  pass.draw(3)
  pass.end()
  return encoder.finish()
}

/**
 * Submits a primer, and times it as a span. The span earns only once the queue has got through earlier work, which
 * takes a turn of the event loop to find out.
 */
function submitAndWatch(clock: Clock, device: GPUDevice, commands: GPUCommandBuffer, step: SpanInit): Promise<unknown> {
  const span = clock.open(step, 'queued')
  const start = (): void => clock.shift(span, 'background')
  const end = (): void => clock.close(span)
  const queue = unspied(device.queue)
  if (inNode && locks.get(device.queue)?.busy === false) {
    // Nothing but the primer can hold lavapipe's lock now. Later, Dawn's poll may block on it, which earns nothing.
    clock.shift(span, 'blocking')
    queue.submit([commands])
    waitForLock(device)
    start()
  } else {
    queue.submit([]) // pending uploads go first, on their own
    queue.onSubmittedWorkDone().then(start, end)
    queue.submit([commands])
  }
  return queue.onSubmittedWorkDone().then(end, end)
}

function stepOf({ compile }: Primer): SpanInit {
  return { kind: compile.kind, label: compile.label, counting: 'never', stepOf: compile }
}

function primeInBackground(clock: Clock, primer: Primer, scratch: Scratch): Promise<unknown> {
  const { device } = primer
  const step = stepOf(primer)
  const encode = (): GPUCommandBuffer => encodePrimer(primer, scratch)
  // Dawn builds a pipeline of its own to check an indirect dispatch, which may wait for a kernel like any other.
  return submitAndWatch(clock, device, locks.get(device.queue)?.busy ? encode() : timeCall(clock, step, encode), step)
}

function primeBlocking(clock: Clock, queue: GPUQueue, primers: Primer[], scratch: Scratch, drain: () => void): void {
  unspied(queue).submit([]) // pending uploads go first, on their own
  blockOnGpuWork(clock, () => blockOnGpu(drain))
  for (const primer of primers) {
    timeCall(clock, stepOf(primer), () => {
      unspied(queue).submit([encodePrimer(primer, scratch)])
      drain()
    })
  }
}

/**
 * Runs the primers that are due. Call this before each submit. Priming at the submit, and not at each draw, lets all
 * primers share one wait for earlier work.
 */
export function runPrimers(clock: Clock, queue: GPUQueue): void {
  const primers = hasPrimers ? due.get(queue) : undefined
  if (!primers) return
  due.delete(queue)
  if (pollIsFaked()) return
  const { device } = primers[0]!
  const scratch: Scratch = []
  const waits: Promise<unknown>[] = []
  // A primer reuses the test's bind groups, which may not be fit for a submit. Such an error only loses the primer, and
  // these scopes keep the test from seeing it.
  for (const filter of ERROR_FILTERS) unspied(device).pushErrorScope(filter)
  try {
    const drain = findDrain(device)
    if (drain) primeBlocking(clock, queue, primers, scratch, drain)
    else for (const primer of primers) waits.push(primeInBackground(clock, primer, scratch))
  } catch {
    // A primer that throws is lost, and the test must not see that error either.
  } finally {
    for (const resource of scratch) resource.destroy()
    waits.push(...ERROR_FILTERS.map(() => unspied(device).popErrorScope()))
    keepPolling(Promise.allSettled(waits))
  }
}

export function hookPasses(patches: Patches, globals: WebGpuGlobals): void {
  const setups = new WeakMap<object, Setup>()
  for (const pass of PASSES) {
    const prototype = globals[pass]?.prototype ?? {}
    for (const name of SETTERS) {
      patches.method('webgpu', prototype, name, function (proceed, args) {
        const result = proceed()
        if (name === 'setPipeline' && unused.delete(args[0])) noteSighting('first use')
        // Recording the set-up slows every pass, so it starts only once some pipeline has needed a primer.
        if (!hasPrimers) return result
        if (!setups.has(this)) setups.set(this, new Map())
        setups.get(this)!.set(name === 'setPipeline' ? name : `${name} ${args[0]}`, [name, args])
        return result
      })
    }
    for (const name of USES) {
      patches.method('webgpu', prototype, name, function (proceed) {
        const setup = hasPrimers ? setups.get(this) : undefined
        const pipeline = setup?.get('setPipeline')?.[1][0] as object
        const needs = setup && unprimed.get(pipeline)
        if (needs) {
          unprimed.delete(pipeline)
          const { queue } = needs.device
          due.set(queue, [...(due.get(queue) ?? []), { ...needs, setup: new Map(setup) }])
        }
        return proceed()
      })
    }
  }
}

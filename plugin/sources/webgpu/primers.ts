// Some drivers compile at a pipeline's first dispatch or draw. A primer makes them do it in a submit of its own that
// runs no invocation, so that it can be timed without timing the user's kernel.
import { bus } from '../../clock/bus.js'
import type { LiveSpan } from '../../clock/span.js'
import { unspied } from '../../platform/originals.js'
import type { Method, Patches } from '../../platform/patch.js'
import { builtin } from '../../platform/realm.js'
import { isThenable } from '../../text/check.js'
import { timeCall } from '../source.js'
import { creditWhilePolling, pollIsFaked } from './dawn.js'
import { locks } from './lavapipe.js'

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
  /** Its methods are the original ones. */
  device: GPUDevice
  compile: LiveSpan
  /** Absent for a compute pipeline. */
  attachments: Attachments | undefined
}

/** The calls that have set up a pass, by what they set. */
type Setup = Map<string, [method: string, args: unknown[]]>

type Scratch = (GPUBuffer | GPUTexture)[]

const SETTERS = ['setPipeline', 'setBindGroup', 'setVertexBuffer', 'setImmediates']
const USES = ['dispatchWorkgroups', 'draw', 'drawIndexed'].flatMap((name) => [name, `${name}Indirect`])
const ERROR_FILTERS: GPUErrorFilter[] = ['validation', 'out-of-memory', 'internal']
// Dawn's constants are not global.
const INDIRECT_BUFFER = 0x100
const RENDER_ATTACHMENT = 0x10

/** Pipelines that no pass has been given yet. */
export const unused = new WeakSet<object>()
const unprimed = new WeakMap<object, Unprimed>()
let priming = 0

function attachmentsOf(descriptor: Partial<GPURenderPipelineDescriptor>): Attachments | undefined {
  const { vertex, fragment, depthStencil, multisample } = descriptor
  const colors = Array.from(fragment?.targets ?? [], (target) => target?.format)
  return vertex && { colors, depth: depthStencil?.format, sampleCount: multisample?.count ?? 1 }
}

/** `result` is a new pipeline, or the promise of one. */
export function expectFirstUse(result: object, device: GPUDevice, descriptor: object, compile: LiveSpan): void {
  const needs = priming ? { device: unspied(device), compile, attachments: attachmentsOf(descriptor) } : undefined
  function remember(pipeline: unknown): void {
    unused.add(pipeline as object)
    if (needs) unprimed.set(pipeline as object, needs)
  }
  if (isThenable(result)) result.then(remember, () => {})
  else remember(result)
}

function encodePrimer({ device, attachments }: Unprimed, setup: Setup, scratch: Scratch): GPUCommandBuffer {
  function keep<T extends Scratch[number]>(resource: T): T {
    scratch.push(unspied(resource))
    return resource
  }
  const replay = (pass: object): void =>
    setup.forEach(([method, args]) => (Reflect.get(pass, method) as Method).apply(pass, args))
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
  replay(pass)
  // No fragment passes this scissor, and a vertex shader cannot write.
  pass.setScissorRect(0, 0, 0, 0)
  pass.draw(3)
  pass.end()
  return encoder.finish()
}

function prime(needs: Unprimed, setup: Setup): void {
  const { device, compile } = needs
  const scratch: Scratch = []
  // The user's resources may not be ready for a submit yet. That only costs the primer, and must not show.
  for (const filter of ERROR_FILTERS) device.pushErrorScope(filter)
  try {
    const step = { kind: compile.kind, label: compile.label, counting: 'never', stepOf: compile } as const
    const encode = (): GPUCommandBuffer => encodePrimer(needs, setup, scratch)
    // Dawn builds a pipeline of its own to check an indirect dispatch, which may wait for a kernel like any other.
    const commands = locks.get(device.queue)?.busy ? encode() : timeCall(step, encode)
    const span = bus.open(step, 'queued')
    if (builtin) creditWhilePolling(span)
    const [start, end] = [() => bus.shift(span, 'background'), () => bus.close(span)]
    const queue = unspied(device.queue)
    queue.submit([]) // pending uploads go first, on their own
    queue.onSubmittedWorkDone().then(start, end)
    queue.submit([commands])
    queue.onSubmittedWorkDone().then(end, end)
  } catch {
    // As above.
  } finally {
    for (const resource of scratch) resource.destroy()
    for (const _ of ERROR_FILTERS) device.popErrorScope().catch(() => {})
  }
}

export function hookPrimers(patches: Patches, globals: WebGpuGlobals): void {
  const setups = new WeakMap<object, Setup>()
  priming++
  patches.add(() => priming--)

  for (const pass of PASSES) {
    const prototype = globals[pass]?.prototype ?? {}
    for (const name of SETTERS) {
      patches.method(prototype, name, function (original, args) {
        const result = original.apply(this, args)
        if (!setups.has(this)) setups.set(this, new Map())
        setups.get(this)!.set(name === 'setPipeline' ? name : `${name} ${args[0]}`, [name, args])
        return result
      })
    }
    for (const name of USES) {
      patches.method(prototype, name, function (original, args) {
        const setup = setups.get(this)
        const pipeline = setup?.get('setPipeline')?.[1][0] as object
        const needs = unprimed.get(pipeline)
        if (needs && !pollIsFaked()) {
          unprimed.delete(pipeline)
          prime(needs, setup!)
        }
        return original.apply(this, args)
      })
    }
  }
}

import { bus } from '../clock/bus.js'
import { CallSite } from '../clock/call-site.js'
import { addGpuWork, type GpuWork } from '../clock/gpu-work.js'
import { watchedKinds } from '../clock/kinds.js'
import { captureMethods, unspied } from '../clock/originals.js'
import { Patches, type Undo } from '../clock/patch.js'
import { builtin } from '../clock/realm.js'
import { noteSign } from '../clock/unseen.js'
import { pollIsFaked, watchAddons, withRealPoll } from './dawn.js'
import { locks } from './lavapipe.js'
import { hookOnce } from './source.js'
import { LAYOUTS, PIPELINES } from './webgpu-descriptors.js'
import { fingerprintOf, moduleLabel, pipelineLabel, rememberLayout, rememberModule } from './webgpu-identity.js'
import { expectFirstUse, hookPrimers, PASSES, unused, type WebGpuGlobals } from './webgpu-primers.js'
import { stateOf, timeInGpuProcess, timeInProcess } from './webgpu-timing.js'

const kind = 'webgpu'
const SET_UP = ['setPipeline', 'setBindGroup', 'setImmediates', 'end']
/** What the plugin calls for itself, by class. */
const OWN_CALLS = {
  GPUDevice: ['pushErrorScope', 'popErrorScope', 'createCommandEncoder', 'createBuffer', 'createTexture'],
  GPUQueue: ['submit', 'onSubmittedWorkDone'],
  GPUCommandEncoder: ['beginComputePass', 'beginRenderPass', 'finish'],
  GPUComputePassEncoder: [...SET_UP, 'dispatchWorkgroupsIndirect'],
  GPURenderPassEncoder: [...SET_UP, 'setVertexBuffer', 'setScissorRect', 'draw'],
  GPUBuffer: ['destroy'],
  GPUTexture: ['createView', 'destroy'],
}
/** Where a test hangs when Dawn's poll is faked. */
const WAITS = [
  ['GPUBuffer', 'mapAsync'],
  ['GPUQueue', 'onSubmittedWorkDone'],
  ['GPUDevice', 'popErrorScope'],
] as const

function hookCompiles(patches: Patches, { GPUDevice: { prototype } }: WebGpuGlobals): void {
  const time = builtin ? timeInProcess : timeInGpuProcess
  const isDevice = (value: unknown): boolean => Object.prototype.isPrototypeOf.call(prototype, value as object)

  patches.method(prototype, 'createShaderModule', function (original, args) {
    if (!isDevice(this)) return original.apply(this, args)
    return time(this, { kind, label: moduleLabel(args[0]), counting: 'never', callSite: new CallSite() }, () => {
      const module = original.apply(this, args) as object
      rememberModule(module, args[0])
      return module
    })
  })

  for (const [name, members] of Object.entries(PIPELINES)) {
    patches.method(prototype, name, function (original, args) {
      if (!isDevice(this)) return original.apply(this, args)
      return time(
        this,
        { kind, label: pipelineLabel(args[0]), counting: 'always', callSite: new CallSite() },
        (span) => {
          const result = original.apply(this, args) as object
          bus.identify(span, fingerprintOf(args[0], members), stateOf(this).id)
          expectFirstUse(result, this, args[0], span)
          return result
        },
      )
    })
  }

  for (const [name, members] of Object.entries(LAYOUTS)) {
    patches.method(prototype, name, function (original, args) {
      const layout = original.apply(this, args) as object
      rememberLayout(layout, args[0], members)
      return layout
    })
  }
}

function queueWork(queue: WeakRef<GPUQueue>): GpuWork {
  function wait(): Promise<void> | undefined {
    const alive = queue.deref()
    return alive && unspied(alive).onSubmittedWorkDone()
  }
  return { mark: 0, finish: () => withRealPoll(wait) }
}

function hookUse(patches: Patches, globals: WebGpuGlobals): void {
  const queues = new WeakMap<GPUQueue, GpuWork>()
  patches.method(globals.GPUQueue.prototype, 'submit', function (original, args) {
    const result = original.apply(this, args)
    let work = queues.get(this)
    if (!work) queues.set(this, (work = queueWork(new WeakRef(this))))
    addGpuWork(work)
    locks.get(this)?.onSubmit(this)
    return result
  })

  if (builtin) {
    for (const [name, method] of WAITS) {
      patches.method(globals[name]?.prototype ?? {}, method, function (original, args) {
        pollIsFaked()
        return original.apply(this, args)
      })
    }
  }

  for (const name of PASSES) {
    patches.method(globals[name]?.prototype ?? {}, 'setPipeline', function (original, args) {
      if (unused.delete(args[0])) noteSign('first use')
      return original.apply(this, args)
    })
  }
}

export function isWebGpu(globals: unknown): globals is WebGpuGlobals {
  const { GPUDevice, GPUQueue } = Object(globals) as Partial<WebGpuGlobals>
  return Boolean(GPUDevice?.prototype && GPUQueue?.prototype)
}

/** Hooks the given classes; without any, the realm's and those of Dawn whenever it is loaded. */
export function hookWebGpu(eager: boolean, given?: WebGpuGlobals): Undo {
  return new Patches().allOrNone((all) => {
    function hook(globals: unknown): void {
      if (!isWebGpu(globals)) return
      for (const [name, methods] of Object.entries(OWN_CALLS)) {
        captureMethods((Reflect.get(globals, name) as { prototype: object } | undefined)?.prototype, methods)
      }
      const { prototype } = globals.GPUDevice
      all.add(hookOnce(prototype, kind, (patches) => hookCompiles(patches, globals)))
      all.add(hookOnce(prototype, 'use', (patches) => hookUse(patches, globals)))
      if (eager) all.add(hookOnce(prototype, 'primers', (patches) => hookPrimers(patches, globals)))
    }
    hook(given ?? globalThis)
    if (!given) all.add(watchAddons(hook))
    watchedKinds.add(kind)
  }).undo
}

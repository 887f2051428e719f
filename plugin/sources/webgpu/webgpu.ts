// Hooks WebGPU's classes, which source.ts finds in a page or in Dawn. Each shader module and pipeline becomes a span:
// timing.ts decides when the span starts and ends, and identity.ts gives it a label and a fingerprint. primers.ts times
// what a driver compiles only at a pipeline's first use. dawn.ts, lavapipe.ts and fences.ts hold what is special to
// Dawn, to lavapipe and to Chromium.
import type { Clock } from '../../clock/clock.js'
import type { GpuWork } from '../../clock/gpu-work.js'
import type { SpanInit } from '../../clock/span.js'
import type { Eager } from '../../protocol.js'
import { captureStack } from '../../util/call-site.js'
import { captureClasses, unspied } from '../../util/originals.js'
import { Patches, patchOnce, prototypeOf, type Undo } from '../../util/patch.js'
import { inNode } from '../../util/place.js'
import { watchCanvases } from '../gpu-process/canvases.js'
import { awaitGpu } from '../gpu-process/waits.js'
import { timeCall } from '../source.js'
import { ignoreDawnsPolls, pollIsFaked, waitForDriver, withRealPoll } from './dawn.js'
import { LAYOUTS, PIPELINES } from './descriptors.js'
import { FENCE_CALLS } from './fences.js'
import { fingerprintOf, moduleLabel, pipelineLabel, pipelineText, rememberLayout, rememberModule } from './identity.js'
import { locks } from './lavapipe.js'
import { expectFirstUse, hookPasses, runPrimers, webGpuEager, type WebGpuGlobals } from './primers.js'
import { stateOf, timeInGpuProcess, timeInProcess } from './timing.js'

const kind = 'webgpu'
const SET_UP = ['setPipeline', 'setBindGroup', 'setImmediates', 'end']
/** The methods that the plugin itself calls, by class. They are captured so that no spy or hook hears those calls. */
const OWN_CALLS = {
  GPUDevice: ['pushErrorScope', 'popErrorScope', 'createCommandEncoder', 'createBuffer', 'createTexture'],
  GPUQueue: ['submit', 'onSubmittedWorkDone'],
  GPUCommandEncoder: ['beginComputePass', 'beginRenderPass', 'finish'],
  GPUComputePassEncoder: [...SET_UP, 'dispatchWorkgroupsIndirect'],
  GPURenderPassEncoder: [...SET_UP, 'setVertexBuffer', 'setScissorRect', 'draw'],
  GPUBuffer: ['destroy'],
  GPUTexture: ['createView', 'destroy'],
}
/** The calls that wait for Dawn, by class. A test hangs in these when fake timers have taken over Dawn's poll. */
const WAITS = { GPUBuffer: 'mapAsync', GPUQueue: 'onSubmittedWorkDone', GPUDevice: 'popErrorScope' }

function hookCompiles(clock: Clock, patches: Patches, { GPUDevice: { prototype } }: WebGpuGlobals): void {
  const time = inNode ? timeInProcess : timeInGpuProcess
  const isDevice = (value: unknown): boolean => Object.prototype.isPrototypeOf.call(prototype, value as object)

  patches.method('webgpu', prototype, 'createShaderModule', function (proceed, args) {
    if (!isDevice(this)) return proceed()
    const create = (): object => {
      const module = proceed() as object
      rememberModule(clock, module, args[0])
      return module
    }
    const init: SpanInit = {
      kind,
      label: moduleLabel(args[0]),
      counting: 'never',
      callSite: clock.sites.unread(captureStack()),
    }
    return time(clock, this, init, create)
  })

  for (const [name, members] of Object.entries(PIPELINES)) {
    patches.method('webgpu', prototype, name, function (proceed, args) {
      if (!isDevice(this)) return proceed()
      const init: SpanInit = {
        kind,
        label: pipelineLabel(args[0]),
        counting: 'always',
        callSite: clock.sites.unread(captureStack()),
      }
      return time(clock, this, init, (span) => {
        const result = proceed() as object
        clock.identify(span, fingerprintOf(args[0], members), stateOf(clock, this).id)
        clock.file?.sourceTexts?.add(span.fingerprint!, pipelineText(args[0] ?? {}))
        expectFirstUse(clock, result, this, args[0] ?? {}, span)
        return result
      })
    })
  }

  for (const [name, members] of Object.entries(LAYOUTS)) {
    patches.method('webgpu', prototype, name, function (proceed, args) {
      const layout = proceed() as object
      rememberLayout(layout, args[0], members)
      return layout
    })
  }
}

const DRIVER_START: SpanInit = { kind: 'warmup', label: "the GPU driver's start", counting: 'never' }
let hasRequestedAdapter = false

/** A real GPU's driver is loaded in the first `requestAdapter` of a process or page, which takes some 300 ms. */
function hookDriverStart(clock: Clock, patches: Patches, globals: WebGpuGlobals): void {
  patches.method('webgpu', prototypeOf(globals, 'GPU') ?? {}, 'requestAdapter', (proceed) => {
    if (hasRequestedAdapter) return proceed()
    hasRequestedAdapter = true
    return timeCall(clock, { ...DRIVER_START, callSite: clock.sites.here() }, proceed)
  })
}

function queueWork(clock: Clock, queue: WeakRef<GPUQueue>): GpuWork {
  function wait(): Promise<void> | undefined {
    const alive = queue.deref()
    return alive && waitForDriver(clock, () => awaitGpu(() => unspied(alive).onSubmittedWorkDone()))
  }
  return { mark: 0, finish: () => withRealPoll(wait) }
}

function hookUse(clock: Clock, patches: Patches, globals: WebGpuGlobals): void {
  const queues = new WeakMap<GPUQueue, GpuWork>()
  patches.method('webgpu', globals.GPUQueue.prototype, 'submit', function (proceed) {
    runPrimers(clock, this)
    const result = proceed()
    let work = queues.get(this)
    if (!work) queues.set(this, (work = queueWork(clock, new WeakRef(this))))
    clock.noteGpuUse()
    clock.gpuWork.add(work)
    locks.get(this)?.onSubmit(this)
    return result
  })

  if (inNode) {
    for (const [name, method] of Object.entries(WAITS)) {
      patches.method('webgpu', prototypeOf(globals, name) ?? {}, method, function (proceed) {
        pollIsFaked()
        return waitForDriver(clock, proceed)
      })
    }
  }
}

export function hookWebGpu(clock: Clock, globals: WebGpuGlobals, eager: Eager): Undo {
  return new Patches().allOrNone((all) => {
    all.add(webGpuEager.add(eager))
    captureClasses(globals, OWN_CALLS)
    const { prototype } = globals.GPUDevice
    all.add(patchOnce(prototype, kind, (patches) => hookCompiles(clock, patches, globals)))
    all.add(patchOnce(prototype, 'use', (patches) => hookUse(clock, patches, globals)))
    all.add(patchOnce(prototype, 'driver', (patches) => hookDriverStart(clock, patches, globals)))
    all.add(patchOnce(prototype, 'passes', (patches) => hookPasses(patches, globals)))
    if (inNode) return ignoreDawnsPolls(clock)
    captureClasses(globalThis, FENCE_CALLS)
    all.add(watchCanvases())
  }).undo
}

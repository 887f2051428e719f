import { bus } from '../clock/bus.js'
import { addGpuWork, type GpuWork } from '../clock/gpu-work.js'
import { whenDone } from '../clock/outcome.js'
import { type Method, Patches, type Undo } from '../clock/patch.js'
import { builtin } from '../clock/realm.js'
import type { LiveSpan, SpanInit } from '../clock/span.js'
import { noteSign } from '../clock/unseen.js'
import { pollIsFaked, watchAddons, withRealPoll } from './dawn.js'
import { isLavapipe, locks, SharedLock } from './lavapipe.js'
import { adapters, here, hookOnce, nextId } from './source.js'
import { fingerprintOf, moduleLabel, pipelineLabel, rememberLayout, rememberModule } from './webgpu-identity.js'
import { expectFirstUse, hookPrimers, PASSES, unused, type WebGpuGlobals } from './webgpu-primers.js'

const kind = 'webgpu'
const PIPELINES = ['createComputePipeline', 'createRenderPipeline', 'createComputePipelineAsync', 'createRenderPipelineAsync']
/** Where a test hangs when Dawn's poll is faked. */
const WAITS = [
  ['GPUBuffer', 'mapAsync'],
  ['GPUQueue', 'onSubmittedWorkDone'],
  ['GPUDevice', 'popErrorScope'],
] as const

/** Makes `call` a span, by the rules of one implementation. */
type Time = (device: GPUDevice, init: Omit<SpanInit, 'mode'>, call: (span: LiveSpan) => unknown) => unknown

class DeviceState implements GpuWork {
  readonly id = nextId()
  readonly compiles = true
  mark = 0
  lastCompile: Promise<unknown> | undefined
  /** Set where compiles wait for kernels. */
  lock: SharedLock | undefined

  finish(): Promise<unknown> | undefined {
    return this.lastCompile
  }

  runInBackground(span: LiveSpan): void {
    if (this.lock && span.open) this.lock.admit(span)
    else bus.shift(span, 'background')
  }

  close(span: LiveSpan, error?: unknown): void {
    this.lock?.release(span)
    bus.close(span, error)
  }
}

const devices = new WeakMap<GPUDevice, DeviceState>()

function stateOf(device: GPUDevice): DeviceState {
  let state = devices.get(device)
  if (state) return state
  devices.set(device, (state = new DeviceState()))
  const info: Partial<GPUAdapterInfo> = device.adapterInfo ?? {}
  const adapter = [info.vendor, info.architecture].filter(Boolean).join(' ') || info.device || info.description
  if (adapter) adapters.add(adapter)
  if (isLavapipe(info)) locks.set(device.queue, (state.lock = new SharedLock()))
  return state
}

/** Dawn compiles in the call, or behind its promise. */
const timeInProcess: Time = (device, init, call) => {
  noteSign('dawn')
  const state = stateOf(device)
  const isPipeline = init.counting === 'always'
  const span = bus.open({ ...init, mode: isPipeline && state.lock?.busy ? 'queued' : 'blocking' })
  return whenDone(
    () => call(span),
    (error) => state.close(span, error),
    () => (pollIsFaked() ? bus.shift(span, 'queued') : state.runInBackground(span)),
  )
}

/**
 * A browser's calls return at once, and its GPU process works through them in order. An empty error scope is a fence
 * that waits for that process and not for kernels, and that swallows no error. A compile lies between two of them.
 */
function timeInGpuProcess({ pushErrorScope, popErrorScope }: Record<string, Method>): Time {
  function fence(device: GPUDevice, then: () => void): Promise<void> {
    pushErrorScope!.call(device, 'validation')
    return (popErrorScope!.call(device) as Promise<unknown>).then(then, then)
  }
  return (device, init, call) => {
    const state = stateOf(device)
    const span = bus.open({ ...init, mode: 'queued' })
    void fence(device, () => state.runInBackground(span))
    let isAsync = false
    return whenDone(
      () => call(span),
      (error) => {
        if (isAsync || error !== undefined) return state.close(span, error)
        state.lastCompile = fence(device, () => state.close(span))
        addGpuWork(state)
      },
      () => (isAsync = true),
    )
  }
}

function hookCompiles(patches: Patches, { GPUDevice: { prototype } }: WebGpuGlobals): void {
  const time = builtin ? timeInProcess : timeInGpuProcess(prototype as unknown as Record<string, Method>)
  const isDevice = (value: unknown): boolean => Object.prototype.isPrototypeOf.call(prototype, value as object)

  patches.method(prototype, 'createShaderModule', (original) => function (...args) {
    if (!isDevice(this)) return original.apply(this, args)
    return time(this, { kind, label: moduleLabel(args[0]), counting: 'never', callSite: here() }, () => {
      const module = original.apply(this, args) as object
      rememberModule(module, args[0])
      return module
    })
  })

  for (const name of PIPELINES) {
    patches.method(prototype, name, (original) => function (...args) {
      if (!isDevice(this)) return original.apply(this, args)
      return time(this, { kind, label: pipelineLabel(args[0]), counting: 'always', callSite: here() }, (span) => {
        const result = original.apply(this, args) as object
        bus.identify(span, fingerprintOf(args[0]), stateOf(this).id)
        expectFirstUse(result, this, args[0], span)
        return result
      })
    })
  }

  for (const name of ['createBindGroupLayout', 'createPipelineLayout']) {
    patches.method(prototype, name, (original) => function (...args) {
      const layout = original.apply(this, args) as object
      rememberLayout(layout, args[0])
      return layout
    })
  }
}

function queueWork(queue: WeakRef<GPUQueue>): GpuWork {
  return { mark: 0, finish: () => withRealPoll(() => queue.deref()?.onSubmittedWorkDone()) }
}

function hookUse(patches: Patches, globals: WebGpuGlobals): void {
  const queues = new WeakMap<GPUQueue, GpuWork>()
  patches.method(globals.GPUQueue.prototype, 'submit', (original) => function (...args) {
    const result = original.apply(this, args)
    let work = queues.get(this)
    if (!work) queues.set(this, (work = queueWork(new WeakRef(this))))
    addGpuWork(work)
    locks.get(this)?.onSubmit(this)
    return result
  })

  if (builtin) {
    for (const [name, method] of WAITS) {
      patches.method(globals[name]?.prototype ?? {}, method, (original) => function (...args) {
        pollIsFaked()
        return original.apply(this, args)
      })
    }
  }

  for (const name of PASSES) {
    patches.method(globals[name]?.prototype ?? {}, 'setPipeline', (original) => function (...args) {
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
      const { prototype } = globals.GPUDevice
      all.add(hookOnce(prototype, kind, (patches) => (hookCompiles(patches, globals), hookUse(patches, globals))))
      if (eager) all.add(hookOnce(prototype, 'primers', (patches) => hookPrimers(patches, globals)))
    }
    hook(given ?? globalThis)
    if (!given) all.add(watchAddons(hook))
  }).undo
}

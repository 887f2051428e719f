// The calls with which a page waits for the GPU process. Some wait for GPU work, and the rest only for an answer.
import { whenDone } from '../../platform/outcome.js'
import { type Around, type Patches, prototypeOf } from '../../platform/patch.js'
import { timers } from '../../platform/realm.js'
import { Object, Promise } from '../../text/builtins.js'
import { awaitGpuWork, blockOnGpuWork } from '../gpu-wait.js'
import type { Activity } from '../activity.js'
import { gpuCanvases } from './canvases.js'
import { awaitGpu, blockOnGpu } from './waits.js'

const GL = ['WebGLRenderingContext', 'WebGL2RenderingContext']
const ANSWERS = {
  GPU: 'requestAdapter',
  GPUAdapter: 'requestDevice',
  GPUDevice: 'popErrorScope',
  GPUShaderModule: 'getCompilationInfo',
}
const AWAITED_WORK = { GPUQueue: 'onSubmittedWorkDone', GPUBuffer: 'mapAsync' }
/** UNSIGNALED and TIMEOUT_EXPIRED. */
const FENCE_NOT_REACHED = new Set<unknown>([0x9118, 0x911b])
/** A page that has polled a fence in vain is taken to wait for this many ms more, or until it is reached. */
const POLL_LEASE = 20

const read = <T>(call: () => T): T => blockOnGpuWork(() => blockOnGpu(call))

let endLease: (() => void) | undefined

function onFencePolled(status: unknown): void {
  const endLast = endLease
  endLease = undefined
  if (FENCE_NOT_REACHED.has(status)) {
    const lease = new Promise<void>((resolve) => {
      endLease = resolve
      timers.setTimeout(resolve, POLL_LEASE)
    })
    void awaitGpuWork(() => awaitGpu(() => lease))
  }
  endLast?.()
}

export function hookWaits(patches: Patches, activity: Activity): void {
  function hook(classes: string[], methods: string[], around: Around<object>): void {
    for (const name of classes) {
      for (const method of methods) patches.method(prototypeOf(globalThis, name) ?? {}, method, around)
    }
  }

  for (const [name, method] of Object.entries(ANSWERS)) {
    hook([name], [method], function (original, args) {
      const call = (): unknown => awaitGpu(() => original.apply(this, args))
      // Libraries pop an error scope at every step, so that must cost nothing.
      if (method === 'popErrorScope') return call()
      return whenDone(
        call,
        activity.noteStarted(() => ({ is: 'GPU call', name: method })),
      )
    })
  }
  for (const [name, method] of Object.entries(AWAITED_WORK)) {
    hook([name], [method], function (original, args) {
      return awaitGpuWork(() => awaitGpu(() => original.apply(this, args)))
    })
  }
  hook(GL, ['getError', 'getParameter', 'checkFramebufferStatus'], function (original, args) {
    return blockOnGpu(() => original.apply(this, args))
  })
  hook(GL, ['readPixels', 'getBufferSubData', 'finish'], function (original, args) {
    return read(() => original.apply(this, args))
  })
  hook(GL, ['getSyncParameter', 'clientWaitSync'], function (original, args) {
    const status = original.apply(this, args)
    onFencePolled(status)
    return status
  })
  hook(['HTMLCanvasElement', 'OffscreenCanvas'], ['toDataURL', 'toBlob', 'convertToBlob'], function (original, args) {
    return gpuCanvases.has(this) ? read(() => original.apply(this, args)) : original.apply(this, args)
  })

  // Libraries read WebGPU synchronously by drawing its canvas into a 2D one.
  const copies = new WeakSet<object>()
  hook(
    ['CanvasRenderingContext2D', 'OffscreenCanvasRenderingContext2D'],
    ['drawImage', 'getImageData'],
    function (original, args) {
      const isCopy = gpuCanvases.has(args[0])
      const waits = isCopy || (original.name === 'getImageData' && copies.delete(this))
      if (isCopy) copies.add(this)
      return waits ? read(() => original.apply(this, args)) : original.apply(this, args)
    },
  )
}

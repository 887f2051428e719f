// The calls with which a page waits for the GPU process. Some wait for GPU work, and the rest only for an answer.
import type { Clock } from '../../clock/clock.js'
import { whenDone } from '../../util/outcome.js'
import { type Around, type Patches, prototypeOf } from '../../util/patch.js'
import { timers } from '../../util/realm.js'
import type { Activity } from '../activity/activity.js'
import { awaitGpuWork, blockOnGpuWork } from '../sightings.js'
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
/**
 * When a page polls a fence that is not reached yet, it counts as waiting for the GPU for this many ms more, or until
 * its next poll.
 */
const POLL_LEASE = 20

const read = <T>(clock: Clock, call: () => T): T => blockOnGpuWork(clock, () => blockOnGpu(call))

let endLease: (() => void) | undefined

function onFencePolled(clock: Clock, status: unknown): void {
  const endLast = endLease
  endLease = undefined
  if (FENCE_NOT_REACHED.has(status)) {
    const lease = new Promise<void>((resolve) => {
      endLease = resolve
      timers.setTimeout(resolve, POLL_LEASE)
    })
    void awaitGpuWork(clock, () => awaitGpu(() => lease))
  }
  endLast?.()
}

export function hookWaits(clock: Clock, patches: Patches, activity: Activity): void {
  function hook(classes: string[], methods: string[], around: Around<object>): void {
    for (const name of classes) {
      for (const method of methods) patches.method('gpuReads', prototypeOf(globalThis, name) ?? {}, method, around)
    }
  }

  for (const [name, method] of Object.entries(ANSWERS)) {
    hook([name], [method], function (proceed) {
      const call = (): unknown => awaitGpu(proceed)
      // Libraries pop an error scope at every step, so that call is not noted as started, which would take a stack each
      // time.
      if (method === 'popErrorScope') return call()
      return whenDone(
        call,
        activity.noteStarted(() => ({ is: 'GPU call', name: method })),
      )
    })
  }
  for (const [name, method] of Object.entries(AWAITED_WORK)) {
    hook([name], [method], (proceed) => awaitGpuWork(clock, () => awaitGpu(proceed)))
  }
  hook(GL, ['getError', 'getParameter', 'checkFramebufferStatus'], (proceed) => blockOnGpu(proceed))
  hook(GL, ['readPixels', 'getBufferSubData', 'finish'], (proceed) => read(clock, proceed))
  hook(GL, ['getSyncParameter', 'clientWaitSync'], function (proceed) {
    const status = proceed()
    onFencePolled(clock, status)
    return status
  })
  hook(['HTMLCanvasElement', 'OffscreenCanvas'], ['toDataURL', 'toBlob', 'convertToBlob'], function (proceed) {
    return gpuCanvases.has(this) ? read(clock, proceed) : proceed()
  })

  // Libraries read WebGPU synchronously by drawing its canvas into a 2D one.
  const copies = new WeakSet<object>()
  hook(
    ['CanvasRenderingContext2D', 'OffscreenCanvasRenderingContext2D'],
    ['drawImage', 'getImageData'],
    function (proceed, args, original) {
      const isCopy = gpuCanvases.has(args[0])
      const waits = isCopy || (original.name === 'getImageData' && copies.delete(this))
      if (isCopy) copies.add(this)
      return waits ? read(clock, proceed) : proceed()
    },
  )
}

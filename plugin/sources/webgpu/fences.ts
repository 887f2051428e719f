// Synchronous waits for WebGPU in Chromium. No spec promises their order, so other browsers get none.
import type { Clock } from '../../clock/clock.js'
import { unspied } from '../../util/originals.js'
import { isChromium } from '../../util/realm.js'
import { createCanvas, findRoundTrip } from '../gpu-process/canvases.js'
import { blockOnGpu } from '../gpu-process/waits.js'

/** The methods that the waits below call, by class. They are captured so that no spy hears those calls. */
export const FENCE_CALLS = {
  GPUCanvasContext: ['configure', 'getCurrentTexture'],
  OffscreenCanvasRenderingContext2D: ['drawImage', 'getImageData'],
}

/**
 * Returns a function that blocks until the GPU process has worked through the commands that `device` has sent. The
 * function does not wait for kernels to run.
 */
export function findFence(clock: Clock, device: GPUDevice): (() => void) | undefined {
  const roundTrip = isChromium ? blockOnGpu(() => findRoundTrip(clock)) : undefined
  if (!roundTrip) return undefined
  return () => {
    unspied(device.queue).submit([]) // nothing else flushes at once
    roundTrip()
  }
}

const drains = new WeakMap<GPUDevice, (() => void) | undefined>()

function createDrain(device: GPUDevice): (() => void) | undefined {
  const gpu = createCanvas()?.getContext('webgpu')
  const copy = createCanvas()?.getContext('2d', { willReadFrequently: true })
  if (!gpu || !copy) return undefined
  // An opaque canvas would have the browser compile a pipeline of its own, which takes some 100 ms.
  unspied(gpu).configure({ device, format: 'rgba8unorm', alphaMode: 'premultiplied' })
  return () => {
    unspied(gpu).getCurrentTexture()
    unspied(copy).drawImage(gpu.canvas, 0, 0)
    unspied(copy).getImageData(0, 0, 1, 1)
  }
}

/** The function returned blocks until the queue is empty, by reading a pixel from a canvas of the device's. */
export function findDrain(device: GPUDevice): (() => void) | undefined {
  if (isChromium && !drains.has(device)) drains.set(device, createDrain(device))
  return drains.get(device)
}

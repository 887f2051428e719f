// When a WebGPU compile starts and ends, in Dawn and in a browser.
import type { Clock } from '../../clock/clock.js'
import type { GpuWork } from '../../clock/gpu-work.js'
import type { LiveSpan, SpanInit } from '../../clock/span.js'
import { unspied } from '../../util/originals.js'
import { whenDone } from '../../util/outcome.js'
import { fenceBeforeCompile } from '../gpu-process/waits.js'
import { noteAdapter, noteSighting } from '../sightings.js'
import { isSoftwareDriver, nextId } from '../source.js'
import { creditWhilePolling, pollIsFaked } from './dawn.js'
import { findFence } from './fences.js'
import { isLavapipe, locks, SharedLock } from './lavapipe.js'

/**
 * Makes `call` a span, by the rules of one implementation of WebGPU. The function also releases the stack that
 * `init.callSite` holds.
 */
type Time = (clock: Clock, device: GPUDevice, init: SpanInit, call: (span: LiveSpan) => unknown) => unknown

class DeviceState implements GpuWork {
  readonly #clock: Clock
  readonly id = nextId()
  readonly compiles = true
  mark = 0
  lastCompile: Promise<unknown> | undefined
  /** Set on lavapipe, where a compile has to wait for running kernels. */
  lock: SharedLock | undefined
  /** Which sorts of pipeline the device's driver compiles only at their first use. */
  lazy = { compute: false, render: false }

  constructor(clock: Clock) {
    this.#clock = clock
  }

  finish(): Promise<unknown> | undefined {
    return this.lastCompile
  }

  runInBackground(span: LiveSpan): void {
    if (this.lock && span.open) this.lock.admit(span)
    else this.#clock.shift(span, 'background')
  }

  close(span: LiveSpan, error?: unknown): void {
    this.lock?.release(span)
    this.#clock.close(span, error)
  }
}

const devices = new WeakMap<GPUDevice, DeviceState>()

/**
 * Names an adapter as "vendor architecture (device, description)". A baseline may hold only the part before the
 * brackets, which several GPUs can share.
 */
function adapterName({ vendor, architecture, device, description }: Partial<GPUAdapterInfo>): string | undefined {
  const family = [vendor, architecture].filter(Boolean).join(' ')
  const [name, ...details] = [family, device, description].filter(Boolean)
  return details.length ? `${name} (${details.join(', ')})` : name
}

export function stateOf(clock: Clock, device: GPUDevice): DeviceState {
  clock.noteGpuUse()
  let state = devices.get(device)
  if (state) return state
  devices.set(device, (state = new DeviceState(clock)))
  const info: Partial<GPUAdapterInfo> = device.adapterInfo ?? {}
  const names = [info.vendor, info.architecture, info.device, info.description].join(' ')
  const isSoftware = info.isFallbackAdapter === true || isSoftwareDriver(names)
  noteAdapter(adapterName(info), isSoftware)
  // SwiftShader builds all of a compute pipeline when it is created.
  state.lazy = { render: isSoftware, compute: isSoftware && !/swiftshader/i.test(names) }
  if (isLavapipe(info)) locks.set(device.queue, (state.lock = new SharedLock(clock)))
  return state
}

/** Times a compile in Dawn, which compiles either during the call or before the call's promise settles. */
export const timeInProcess: Time = (clock, device, init, call) => {
  noteSighting('dawn')
  const state = stateOf(clock, device)
  const isPipeline = init.counting === 'always'
  const span = clock.open(init, isPipeline && state.lock?.busy ? 'queued' : 'blocking')
  span.callSite?.release() // inside the span, as a library may build thousands of quick pipelines
  return whenDone(
    () => call(span),
    (error) => state.close(span, error),
    () => {
      if (pollIsFaked()) return clock.shift(span, 'queued')
      state.runInBackground(span)
      creditWhilePolling(clock, span)
    },
  )
}

/** An empty error scope is a fence that waits for the GPU process and not for kernels, and that swallows no error. */
function asyncFence(device: GPUDevice, then: () => void): Promise<void> {
  const own = unspied(device)
  own.pushErrorScope('validation')
  return own.popErrorScope().then(then, then)
}

/**
 * Times a compile in a browser that has no blocking fence. The async fences need the page's event loop, so the span
 * earns nothing while a test blocks the thread.
 */
const timeBetweenAsyncFences: Time = (clock, device, init, call) => {
  const state = stateOf(clock, device)
  const span = clock.open(init, 'queued')
  span.callSite?.release()
  void asyncFence(device, () => state.runInBackground(span))
  let isAsync = false
  return whenDone(
    () => call(span),
    (error) => {
      if (isAsync || error !== undefined) return state.close(span, error)
      state.lastCompile = asyncFence(device, () => state.close(span))
      clock.gpuWork.add(state)
    },
    () => (isAsync = true),
  )
}

/**
 * Times a compile in a browser. The call returns at once, and the GPU process works through calls in order, so the
 * compile is the time between a fence before the call and a fence after it.
 */
export const timeInGpuProcess: Time = (clock, device, init, call) => {
  const fence = findFence(clock, device)
  if (!fence) return timeBetweenAsyncFences(clock, device, init, call)
  const state = stateOf(clock, device)
  const overhead = fenceBeforeCompile(fence)
  const span = clock.open(init, 'queued')
  if (init.counting !== 'always' || !state.lock?.busy) clock.shift(span, 'blocking', overhead)
  span.callSite?.release()
  function callAndFence(): unknown {
    const result = call(span)
    fence!()
    return result
  }
  return whenDone(
    callAndFence,
    (error) => state.close(span, error),
    () => state.runInBackground(span),
  )
}

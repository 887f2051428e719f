// All pages of a browser share one GPU process, so one page's compile holds up the others' GPU calls.
import { bus, type LateSpan, type Subscriber } from '../../clock/bus.js'
import { intersection, type Interval, union } from '../../clock/late.js'
import type { LiveSpan } from '../../clock/span.js'
import { whenDone } from '../../platform/outcome.js'
import { type Around, Patches, prototypeOf, type Undo } from '../../platform/patch.js'
import { now, timeOrigin, timers } from '../../platform/realm.js'
import { Array, Object } from '../../text/builtins.js'
import type { Neighbours, SourceContext } from '../source.js'
import { gpuCanvases, watchCanvases } from './canvases.js'
import { beginWait, blockOnGpu, isNotingWaits, noteWaits, takeWaits, withoutEndingWait } from './waits.js'

const PROMISES = {
  GPU: ['requestAdapter'],
  GPUAdapter: ['requestDevice'],
  GPUDevice: ['popErrorScope'],
  GPUShaderModule: ['getCompilationInfo'],
  GPUQueue: ['onSubmittedWorkDone'],
  GPUBuffer: ['mapAsync'],
}
const GL_CLASSES = ['WebGLRenderingContext', 'WebGL2RenderingContext']
const GL_ROUND_TRIPS = [
  'readPixels',
  'getBufferSubData',
  'finish',
  'getError',
  'getParameter',
  'checkFramebufferStatus',
]
/** UNSIGNALED and TIMEOUT_EXPIRED. */
const FENCE_NOT_REACHED = new Set<unknown>([0x9118, 0x911b])
/** A page that has polled a fence in vain is taken to wait for this many ms more. */
const POLL_LEASE = 20

function hookWaits(patches: Patches): void {
  function hook(classes: string[], methods: string[], around: Around<object>): void {
    const aroundIfNoting: Around<object> = function (original, args) {
      return isNotingWaits() ? around.call(this, original, args) : original.apply(this, args)
    }
    for (const name of classes) {
      for (const method of methods) patches.method(prototypeOf(globalThis, name) ?? {}, method, aroundIfNoting)
    }
  }

  for (const [name, methods] of Object.entries(PROMISES)) {
    hook([name], methods, function (original, args) {
      return whenDone(() => original.apply(this, args), beginWait())
    })
  }
  hook(GL_CLASSES, GL_ROUND_TRIPS, function (original, args) {
    return blockOnGpu(() => original.apply(this, args))
  })
  hook(GL_CLASSES, ['getSyncParameter', 'clientWaitSync'], function (original, args) {
    const status = original.apply(this, args)
    if (FENCE_NOT_REACHED.has(status)) timers.setTimeout(beginWait(), POLL_LEASE)
    return status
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
      return waits ? blockOnGpu(() => original.apply(this, args)) : original.apply(this, args)
    },
  )
}

/** Only a compile that this page is blocked on holds the GPU process. An async one runs beside it. */
function announceCompiles(neighbours: Neighbours, kinds: string[]): Subscriber {
  const announced = new WeakSet<LiveSpan>()
  function update(span: LiveSpan): void {
    const { id, kind, entry, declared } = span
    const holds = entry.mode === 'blocking' && !declared && kinds.includes(kind)
    if (holds ? announced.has(span) : !announced.delete(span)) return
    if (holds) announced.add(span)
    neighbours.tell({ id, kind, start: timeOrigin + entry.start, ...(!holds && { end: timeOrigin + now() }) })
  }
  return { onShift: update, onEnd: update }
}

function findStalls(neighbours: Neighbours): LateSpan[] {
  const waits = takeWaits()
  if (!waits.length) return []
  const compiles = withoutEndingWait(() => neighbours.ask(timeOrigin + waits[0]![0]))
  return Array.from(new Set(compiles.map(({ kind }) => kind)), (kind) => {
    const times = compiles
      .filter((each) => each.kind === kind)
      .map(({ start, end = Infinity }): Interval => [start - timeOrigin, end - timeOrigin])
    return {
      init: { kind, label: "another page's compile", counting: 'never', ignored: true },
      intervals: intersection(waits, union(times)),
    }
  })
}

/** A page that has the browser to itself pays for the hooks alone. */
export function watchNeighbours({ vitest }: SourceContext): Undo {
  const neighbours = vitest!.neighbours!
  const kinds = ['webgpu', 'webgl'].filter((kind) => vitest!.sources[kind])
  return new Patches().allOrNone((all) => {
    all.add(watchCanvases())
    hookWaits(all)
    neighbours.listen((stalled) => {
      const isFirst = !isNotingWaits()
      noteWaits(stalled)
      if (!isFirst) return
      bus.subscribe(announceCompiles(neighbours, kinds))
      all.add(bus.addLateSource(() => findStalls(neighbours)))
    })
  }).undo
}

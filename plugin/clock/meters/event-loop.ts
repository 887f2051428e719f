import { createAsyncHook } from '../../util/async-hooks.js'
import { nodeApi } from '../../util/node-api.js'
import { notify } from '../../util/notices.js'
import { immediates, now, runtime } from '../../util/realm.js'
import type { Meter } from './meter.js'

/** The length of a nap, in ms. Naps grow with the wait, so that they delay the awaited result by about 1%. */
const NAP = { shortest: 0.05, longest: 2, perTurn: 0.005 }
/**
 * Naps are skipped while the smallest of their recent oversleeps is more than this share of the wait so far. On Windows a nap lasts
 * until the next 15.6 ms tick.
 */
const MOST_OVERSLEEP = 0.1
/** In ms. A turn of the event loop that runs no JS takes some µs. A longer one may have run JS that no hook saw. */
const LONGEST_EMPTY_TURN = 0.25

/**
 * The thread is free while the event loop waits for events, by libuv's own count. A native poll and V8's garbage
 * collector can keep the loop from ever waiting, so a turn that is too short to have run any JS is free as well. A
 * known limit: after Dawn has been used in Node, an async Wasm compile is now and then counted mostly as run time.
 */
function loopMeter(tick: () => void): Meter {
  const { executionAsyncResource } = nodeApi!
  const { nodeTiming } = nodeApi!.performance
  const { wait } = Atomics
  /** By how many ms each of the last few naps was too long. A busy machine stretches some, and a coarse timer all. */
  let oversleeps: number[] = []
  const neverSet = new Int32Array(new SharedArrayBuffer(4))
  const emptyCallbacks = new Set<(resource: object) => boolean>()
  let marker: NodeJS.Immediate | undefined
  let emptyTurns = 0
  let turnStart = 0
  let emptySince = 0
  let idleSoFar = 0
  let unbooked = 0
  let bookedUntil = 0
  let users = 0
  /** Set between `start` and `stop`. */
  let release: (() => void) | undefined

  function takeIdleTime(): number {
    const before = idleSoFar
    idleSoFar = nodeTiming.idleTime
    return idleSoFar - before
  }

  /** An unref'd immediate runs once in each turn, and lets the loop wait as it would. */
  function markNextTurn(): void {
    marker = immediates!.setImmediate(endTurn).unref()
  }

  /**
   * Sleeps for a moment, to slow a loop that turns with nothing to do. Each native poll leaves garbage with a
   * finalizer, and collecting that would be run time.
   */
  function nap(start: number): void {
    if (oversleeps.length && Math.min(...oversleeps) > MOST_OVERSLEEP * (start - emptySince)) return
    const ms = Math.min(NAP.longest, NAP.shortest + emptyTurns * NAP.perTurn)
    wait(neverSet, 0, 0, ms)
    oversleeps = [...oversleeps.slice(-3), now() - start - ms]
  }

  function endTurn(): void {
    const end = now()
    const idle = takeIdleTime()
    unbooked += emptyTurns && end - turnStart - idle < LONGEST_EMPTY_TURN ? end - turnStart : idle
    if (!emptyTurns) emptySince = end
    if (++emptyTurns > 2) nap(end)
    markNextTurn()
    turnStart = now()
    unbooked += turnStart - end
    if (release) bookTurn()
  }

  /**
   * Books each turn as it ends. A wait for a CPU in run time can be told from one in the compile only if the two are
   * booked apart.
   */
  function bookTurn(): void {
    const turns = emptyTurns
    tick()
    emptyTurns = turns
    turnStart = now()
    unbooked += turnStart - bookedUntil
  }

  const callbacks = createAsyncHook({
    before() {
      const resource = executionAsyncResource()
      if (resource === marker) return
      for (const isEmpty of emptyCallbacks) if (isEmpty(resource)) return
      emptyTurns = 0
    },
  })

  function slowIdleLoop(): () => void {
    if (!users++) {
      callbacks.enable()
      emptyTurns = 0
      markNextTurn()
    }
    return () => {
      if (--users) return
      callbacks.disable()
      immediates!.clearImmediate(marker)
    }
  }

  return {
    slowIdleLoop,
    ignoreCallbacks: (isEmpty) => void emptyCallbacks.add(isEmpty),
    start() {
      release ??= slowIdleLoop()
      takeIdleTime()
      unbooked = emptyTurns = 0
    },
    stop() {
      release?.()
      release = undefined
    },
    free(from, to) {
      bookedUntil = to
      emptyTurns = 0 // only JS reads the clock
      unbooked += takeIdleTime()
      const free = Math.min(unbooked, to - from)
      unbooked -= free
      return free
    },
  }
}

/** Whether the runtime measures its event loop. Bun, Deno and workerd have Node's API, but it throws or gives zeros. */
function loopIsMeasured(): boolean {
  try {
    return runtime === 'Node' || nodeApi!.performance.eventLoopUtilization().active > 0
  } catch {
    return false
  }
}

function noMeter(): Meter {
  notify(
    `${runtime} does not say when its thread is free, so async compiles and transforms count as run time. ` +
      'Wrap them in compile() or precompile(), or use Node.',
  )
  return { start() {}, stop() {}, free: () => 0 }
}

export function nodeMeter(tick: () => void): Meter {
  return loopIsMeasured() ? loopMeter(tick) : noMeter()
}

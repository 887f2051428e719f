import type { Meter } from './ledger.js'
import { builtin, immediates, shared } from './realm.js'

/** In ms. */
const NAP = 0.05

/** How often the meter has seen Dawn poll, and the plugin's timer that checks on that, which the meter overlooks. */
export const nativePolls = shared('native-polls', (): { seen: number; checker?: object } => ({ seen: 0 }))

/** Dawn's poll: a nameless native function that it passes to setImmediate over and over. It runs no JS. */
function isNativePoll({ _onImmediate: callback }: { _onImmediate?: unknown }): boolean {
  if (typeof callback !== 'function' || callback.name || builtin!('util').types.isProxy(callback)) return false
  return Function.prototype.toString.call(callback).includes('[native code]')
}

/** The thread is busy from any JS callback until the next turn of the event loop, or Dawn's next poll. */
export function nodeMeter(tick: () => void): Meter {
  const nap = new Int32Array(new SharedArrayBuffer(4))
  let busy = false
  let idlePolls = 0
  let marker: NodeJS.Immediate | undefined
  let stopPromises: (() => void) | undefined

  function becomeBusy(): void {
    busy = true
    idlePolls = 0
    marker = immediates!.setImmediate(becomeFree)
  }

  function becomeFree(): void {
    immediates!.clearImmediate(marker)
    tick()
    busy = false
  }

  function enter(): void {
    if (busy) return
    tick()
    becomeBusy()
  }

  /**
   * Each poll leaves garbage with a finalizer, and collecting what a compile's wait has piled up would be charged to
   * the run time after it. So a loop that does nothing but poll is slowed down.
   */
  function onPoll(): void {
    nativePolls.seen++
    if (busy) becomeFree()
    else if (++idlePolls > 2) Atomics.wait(nap, 0, 0, NAP)
  }

  const { createHook, executionAsyncResource } = builtin!('async_hooks')
  const callbacks = createHook({
    before() {
      const resource = executionAsyncResource()
      if (isNativePoll(resource)) onPoll()
      else if (resource !== nativePolls.checker) enter()
    },
  })

  return {
    start() {
      callbacks.enable()
      // async_hooks misses the promises that were made before now.
      stopPromises = builtin!('v8').promiseHooks.onBefore(enter) as () => void
      // Switching the hooks on was no work of the test's, but the code that opened the span is still running.
      busy = false
      enter()
    },
    stop() {
      immediates!.clearImmediate(marker)
      callbacks.disable()
      stopPromises?.()
    },
    free: (from, to) => (busy ? 0 : to - from),
  }
}

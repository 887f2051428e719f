// What a page does once its loop has been ended. Vitest's runner may have been ended with it, so the host finishes the
// file.
import { type TimerHandle, timers } from '../../util/realm.js'
import type { Runner } from '../runner.js'
import type { HostChannel } from './channel-page.js'

/**
 * The key of the symbol on Vitest's outer page that has `stop` and `release`. The host calls those through DevTools,
 * which goes ahead of overdue timers.
 */
export const ABANDON = 'vitest-compile-clock.abandon'

interface Orchestrator {
  messageId?: number
  recreateNonIsolatedIframe?: boolean
}

/** `runner` gives Vitest's runner for the file that is running. */
export function abandonWhenTold(host: HostChannel, runner: () => Runner | undefined): void {
  const { BroadcastChannel } = globalThis
  function stop(): void {
    Object.assign(runner() ?? {}, { onTaskUpdate: () => Promise.resolve() })
    // A timer's id is a number that counts up, so this clears every timeout and interval of the page.
    for (let id = timers.setTimeout(() => {}, 0) as number; id > 0; id--) timers.clearTimeout(id as TimerHandle)
  }

  /**
   * Tells Vitest's outer page that the file has run, with the reply that it is waiting for. See `sendEventToIframe` and
   * `recreateNonIsolatedIframe` of the private `IframeOrchestrator` in @vitest/browser.
   */
  function release(): void {
    const { sessionId, iframeId } = host.runner
    const { orchestrator } = Reflect.get(window.top!, '__vitest_browser_runner__') as { orchestrator: Orchestrator }
    orchestrator.recreateNonIsolatedIframe = true
    const messageId = orchestrator.messageId && orchestrator.messageId - 1
    const [sender, lastListener] = [0, 1].map(() => new BroadcastChannel(`vitest:${sessionId}`))
    // Vitest's code in this page hears the message too, and must take it for another page's.
    Object.assign(host.runner, { iframeId: undefined })
    lastListener!.addEventListener('message', () => Object.assign(host.runner, { iframeId }))
    sender!.postMessage({ event: 'response:execute', iframeId, messageId })
  }

  Reflect.set(window.top!, Symbol.for(ABANDON), { stop, release })
}

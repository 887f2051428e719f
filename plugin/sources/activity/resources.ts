// A page's timeline of resources, which has an entry for each request once its body has ended.
import { inheritGuard } from '../../util/guard.js'
import { captureClasses, unspied } from '../../util/originals.js'

export interface ResourceObserver {
  /** Passes on the entries that the browser still holds for its next batch. */
  flush(this: void): void
  stop(this: void): void
}

let Observer: typeof PerformanceObserver

/** Captures `PerformanceObserver`. Call this while setting up, before a test can stub the class. */
export function captureResourceObserver(): void {
  Observer = PerformanceObserver
  captureClasses(globalThis, { PerformanceObserver: ['observe', 'takeRecords', 'disconnect'] })
}

export function observeResources(listener: (entry: PerformanceResourceTiming) => unknown): ResourceObserver {
  const tell = inheritGuard((entries: PerformanceEntry[]) => (entries as PerformanceResourceTiming[]).forEach(listener))
  const observer = unspied(new Observer((list) => tell(list.getEntries())))
  observer.observe({ type: 'resource' })
  return { flush: () => tell(observer.takeRecords()), stop: () => observer.disconnect() }
}

import type { Session } from 'node:inspector'
import { builtin, MONOTONIC_OFFSET } from '../../util/realm.js'
import { compilesByThread, type Trace, type V8Event } from './events.js'

const WORKER_NAME = /^(?:\[worker |WorkerThread )(\d+)/

/**
 * V8's trace, read through the `NodeTracing` domain of the inspector. Only a process's main thread may trace (see
 * `src/inspector/tracing_agent.cc` in Node), and only if it may use the inspector. Returns undefined anywhere else.
 */
export function nodeTrace(): Trace | undefined {
  const process = builtin!('process')
  const isDenied = (process.permission as unknown) !== undefined && !process.permission.has('inspector')
  if (!process.features.inspector || isDenied || !builtin!('worker_threads').isMainThread) {
    return undefined
  }
  const { Session: InspectorSession } = builtin!('inspector')
  let session: Session | undefined
  let includedCategories: string[] = []
  let events: V8Event[] = []
  const names = new Map<number, string>()
  const post = (method: string, parameters?: object): void => session!.post(method, parameters, () => {})

  return {
    start(categories) {
      includedCategories = categories
      session = new InspectorSession()
      session.on('NodeTracing.dataCollected', ({ params }) => (events = events.concat(params.value as V8Event[])))
      session.connect()
      post('NodeTracing.start', { traceConfig: { includedCategories } })
    },
    read() {
      // Node hands the events over synchronously when tracing stops, so the trace is stopped and started again.
      post('NodeTracing.stop')
      post('NodeTracing.start', { traceConfig: { includedCategories } })
      for (const { name, tid, args } of events) if (name === 'thread_name') names.set(tid, args!.name!)
      return Array.from(compilesByThread(events.splice(0), MONOTONIC_OFFSET), ([tid, compiles]) => {
        if (names.get(tid) === 'JavaScriptMainThread') return compiles
        const threadId = WORKER_NAME.exec(names.get(tid) ?? '')?.[1]
        return { ...compiles, worker: tid, threadId: threadId ? Number(threadId) : undefined }
      })
    },
    stop() {
      post('NodeTracing.stop')
      session!.disconnect()
      events = []
    },
  }
}

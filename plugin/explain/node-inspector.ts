import type { Session } from 'node:inspector'
import type { Inspector } from '../util/inspector.js'
import { builtin, runtimeName } from '../util/realm.js'
import { awaitsInSnapshot, type DevTools, isHeapTooLarge } from './snapshot.js'

/** A snapshot's text and its parsed form take about this many times the heap that it shows. */
const ROOM_NEEDED = 4

/** It is never disconnected, because that would switch V8's coverage off for all sessions. */
let session: Session | undefined

const devTools: DevTools = {
  send: <T>(method: string, parameters?: object) =>
    new Promise<T | undefined>((resolve) => {
      if (!session) {
        session = new (builtin!('inspector').Session)()
        session.connect()
      }
      session.post(method, parameters, (_error, result) => resolve(result as T))
    }).catch(() => undefined),
  onSnapshotChunk(listener) {
    const onChunk = ({ params }: { params: { chunk: string } }): void => listener(params.chunk)
    session?.on('HeapProfiler.addHeapSnapshotChunk', onChunk)
    return () => session?.off('HeapProfiler.addHeapSnapshotChunk', onChunk)
  },
}

export function nodeInspector(addLookTime: Inspector['addLookTime']): Inspector {
  return {
    send: devTools.send,
    mainRealm: () => builtin!('vm').runInThisContext('globalThis') as object,
    addLookTime,
    async findAwaits(marker, beginPause) {
      if (runtimeName() !== 'Node') return undefined
      const room = builtin!('v8').getHeapStatistics().heap_size_limit / ROOM_NEEDED
      if (await isHeapTooLarge(devTools, room)) return 'too large'
      const endPause = beginPause()
      // The inspector answers at once, so the event loop does not turn.
      return awaitsInSnapshot(devTools, marker).finally(endPause)
    },
  }
}

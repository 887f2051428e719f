import type { Session } from 'node:inspector'
import type { DevTools, Inspector } from '../util/inspector.js'
import { builtin } from '../util/realm.js'
import { awaitsInSnapshot, isHeapTooLarge } from './snapshot.js'

/**
 * A snapshot's text and its parsed form take up to this many times the heap that it shows, if that is all small
 * objects.
 */
const ROOM_NEEDED = 8

export function nodeInspector(addLookTime: Inspector['addLookTime']): Inspector {
  // Node can be built without the inspector.
  const { Session: InspectorSession, url } = builtin!('process').features.inspector ? builtin!('inspector') : {}
  const { getHeapStatistics } = builtin!('v8')
  /** The session is never disconnected, because that would switch V8's coverage off for all sessions. */
  let session: Session | undefined

  const devTools: DevTools = {
    send: <T>(method: string, parameters?: object) =>
      new Promise<T | undefined>((resolve) => {
        if (!session) {
          session = new InspectorSession!()
          session.connect()
        }
        session.post(method, parameters, (_error, result) => resolve(result as T))
      }).catch(() => undefined),
    on(event, listener) {
      const onEvent = ({ params }: { params: never }): void => listener(params)
      session?.on(event, onEvent)
      return () => session?.off(event, onEvent)
    },
  }

  function isOpen(): boolean {
    try {
      return url?.() !== undefined
    } catch {
      return false // the permission model refuses
    }
  }

  return {
    send: devTools.send,
    addLookTime,
    isOpen,
    async findAwaits(marker, isWanted) {
      if (await isHeapTooLarge(devTools, getHeapStatistics().heap_size_limit / (ROOM_NEEDED + 1))) return 'too large'
      return isWanted() ? awaitsInSnapshot(devTools, marker) : undefined
    },
  }
}

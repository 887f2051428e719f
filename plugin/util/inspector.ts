// V8's inspector for the test's own thread.
import type { Session } from 'node:inspector'
import { builtin } from './realm.js'

export interface Inspector {
  /** Resolves to undefined if the command fails. */
  send<T>(method: string, parameters?: object): Promise<T | undefined>
  /** The global object in which expressions are evaluated. */
  mainRealm(): object
}

/** It is never disconnected, because that would switch V8's coverage off for all sessions. */
let session: Session | undefined

export const nodeInspector: Inspector = {
  send: <T>(method: string, parameters?: object) =>
    new Promise<T | undefined>((resolve) => {
      if (!session) {
        session = new (builtin!('inspector').Session)()
        session.connect()
      }
      session.post(method, parameters, (_error, result) => resolve(result as T))
    }).catch(() => undefined),
  mainRealm: () => builtin!('vm').runInThisContext('globalThis') as object,
}

import { now } from '../../platform/realm.js'

let blocked = 0

/** For a call in which the thread sleeps, and which an estimate would take for a wait for a core. */
export function whileBlocked<T>(call: () => T): T {
  const start = now()
  try {
    return call()
  } finally {
    blocked += now() - start
  }
}

/** A running total of the ms in which Node's thread had work to do. It may be missing in other runtimes. */
export function activeTime(time: number, loop: { idleTime: number } | undefined): number {
  return time - (loop?.idleTime ?? time) - blocked
}

// Follows the Workers, connections, requests and timers that a page's tests start.
import { whenDone } from '../../util/outcome.js'
import { type Method, type Patches, prototypeOf, wrapGlobalTimer } from '../../util/patch.js'
import { isSettingOwnTimer, now } from '../../util/realm.js'
import { noteSign } from '../sightings.js'
import { type Activity, originOf, type Started, type TimerNote } from './activity.js'

function watchTimers(activity: Activity, patches: Patches): void {
  const pending = new Map<unknown, TimerNote>()
  activity.pendingTimers.add(() => [...pending.values()])

  /** `set` makes the timer for the callback that it is given. */
  function follow(callback: unknown, delay: unknown, set: (callback: unknown) => unknown): unknown {
    if (typeof callback !== 'function' || isSettingOwnTimer()) return set(callback)
    const from = now()
    const timer = { from, to: from + (Number(delay) || 0), owner: activity.findOwner(), isSleep: true }
    const id = set(function (this: unknown, ...args: unknown[]) {
      pending.delete(id)
      for (const listener of activity.listeners) listener.onTimer?.(timer)
      return Reflect.apply(callback as Method, this, args) as unknown
    })
    if (typeof id === 'number') pending.set(id, timer)
    return id
  }

  wrapGlobalTimer('setTimeout', (call, [callback, ...rest]) =>
    follow(callback, rest[0], (noted) => call(noted, ...rest)),
  )
  wrapGlobalTimer('clearTimeout', (call, args) => (pending.delete(args[0]), call(...args)))
  patches.method(
    'pageActivity',
    prototypeOf(globalThis, 'Scheduler') ?? {},
    'postTask',
    function (original, [callback, ...rest]) {
      return follow(callback, (Object(rest[0]) as { delay?: number }).delay, (noted) =>
        original.call(this, noted, ...rest),
      )
    },
  )
}

function lookAtConnection(connection: WebSocket | EventSource): Started | undefined {
  return connection.readyState <= connection.OPEN ? { is: 'connection', to: originOf(connection.url) } : undefined
}

export function watchPageActivity(activity: Activity, patches: Patches): void {
  function onMade<T extends EventTarget>(name: string, look: (made: T) => Started | undefined): void {
    patches.construction('pageActivity', globalThis, name, (construct) => {
      if (name === 'Worker') {
        noteSign('worker')
        for (const listener of activity.listeners) listener.onPageWorker?.()
      }
      const made = construct() as T
      activity.noteStartedObject(made, look)
      for (const listener of activity.listeners) listener.onConnect?.(made)
      return made
    })
  }
  onMade('Worker', () => ({ is: 'Worker' }))
  onMade('WebSocket', lookAtConnection)
  onMade('EventSource', lookAtConnection)
  patches.method('pageActivity', globalThis as object, 'fetch', function (original, args) {
    const [target, options] = args as [Partial<Request> | undefined, RequestInit?]
    const method = (): string => options?.method ?? target?.method ?? 'GET'
    const forget = activity.noteStarted(() => ({
      is: 'request',
      method: method(),
      origin: originOf(target?.url ?? target),
    }))
    const endWait = activity.beginWait('request')
    return whenDone(
      () => original.apply(this, args),
      () => (forget(), endWait()),
    )
  })
  watchTimers(activity, patches)
}

// Follows the Workers, connections, requests and timers that a page's tests start.
import type { Proceed } from '../../util/guard.js'
import { isPrimitive, plainMember } from '../../util/originals.js'
import { whenDone } from '../../util/outcome.js'
import { type Method, type Patches, precededBy, prototypeOf } from '../../util/patch.js'
import { isSettingOwnTimer, now } from '../../util/realm.js'
import { noteSighting } from '../sightings.js'
import { type Activity, originOf, parseUrl, type Started, textOfUrl, type TimerNote } from './activity.js'
import { captureResourceObserver, observeResources, type ResourceObserver } from './resources.js'

function watchTimers(activity: Activity, patches: Patches): void {
  const pending = new Map<unknown, TimerNote>()
  activity.pendingTimers.add(() => [...pending.values()])

  /** Follows the timer that a call of `setTimeout` or `postTask` sets. `args[0]` is its callback. */
  function follow(proceed: Proceed, args: unknown[], delay: unknown): unknown {
    const [callback] = args
    if (typeof callback !== 'function' || isSettingOwnTimer()) return proceed()
    const from = now()
    const ms = isPrimitive(delay) ? Number(delay) : 0
    const timer = { from, to: from + (ms || 0), owner: activity.findOwner(), isSleep: true }
    args[0] = precededBy(callback as Method, () => {
      pending.delete(id)
      for (const listener of activity.listeners) listener.onTimer?.(timer)
    })
    const id = proceed()
    if (typeof id === 'number') pending.set(id, { ...timer, callback })
    return id
  }

  patches.method('globalTimers', globalThis, 'setTimeout', (proceed, args) => follow(proceed, args, args[1]))
  // Either function clears either sort of timer.
  for (const name of ['clearTimeout', 'clearInterval']) {
    patches.method('globalTimers', globalThis, name, (proceed, [id]) => {
      pending.delete(typeof id === 'string' ? Number(id) : id)
      return proceed()
    })
  }
  patches.method('pageActivity', prototypeOf(globalThis, 'Scheduler') ?? {}, 'postTask', (proceed, args) =>
    follow(proceed, args, plainMember(args[1], 'delay')),
  )
}

function lookAtConnection(connection: WebSocket | EventSource): Started | undefined {
  return connection.readyState <= connection.OPEN ? { is: 'connection', to: originOf(connection.url) } : undefined
}

function watchFrames(activity: Activity, patches: Patches): void {
  const ends = new Map<unknown, (hasCome: boolean) => void>()
  function end(id: unknown, hasCome: boolean): void {
    ends.get(id)?.(hasCome)
    ends.delete(id)
  }
  patches.method<object>('pageActivity', globalThis, 'requestAnimationFrame', (proceed, args) => {
    if (typeof args[0] !== 'function') return proceed()
    args[0] = precededBy(args[0], () => end(id, true))
    const id = proceed()
    ends.set(id, activity.requestFrame())
    return id
  })
  patches.method<object>('pageActivity', globalThis, 'cancelAnimationFrame', function (proceed, args) {
    end(args[0], false)
    return proceed()
  })
}

const methodOf = (given: unknown): string => (typeof given === 'string' ? given : 'GET')

function watchXmlHttpRequests(activity: Activity, patches: Patches): void {
  const prototype = prototypeOf(globalThis, 'XMLHttpRequest') ?? {}
  const opened = new WeakMap<object, Started>()
  patches.method('pageActivity', prototype, 'open', function (proceed, args) {
    const result = proceed()
    opened.set(this, { is: 'request', method: methodOf(args[0]), url: textOfUrl(args[1]) })
    return result
  })
  patches.method('pageActivity', prototype, 'send', function (proceed) {
    const result = proceed()
    activity.noteStartedObject(this as XMLHttpRequest, (request) =>
      request.readyState > request.UNSENT && request.readyState < request.DONE ? opened.get(request) : undefined,
    )
    return result
  })
}

function watchFetch(activity: Activity, patches: Patches): void {
  /**
   * How many requests to each URL are unfinished. A request gets its entry in the resource timeline once its body has
   * ended.
   */
  const unfinished = new Map<string, number>()
  const count = (url: string, by: number): unknown =>
    (unfinished.get(url) ?? 0) + by > 0 ? unfinished.set(url, (unfinished.get(url) ?? 0) + by) : unfinished.delete(url)
  const { Request } = globalThis
  let observer: ResourceObserver | undefined

  patches.method('pageActivity', globalThis as object, 'fetch', function (proceed, args) {
    const [target, options] = args as unknown[]
    const whole = target instanceof Request ? target : undefined
    const given = whole?.url ?? textOfUrl(target)
    const url = parseUrl(given)?.href ?? ''
    const request: Started = { is: 'request', method: methodOf(plainMember(options, 'method') ?? whole?.method), url }
    observer ??= observeResources(({ name }) => count(name, -1))
    if (url.startsWith('http')) count(url, 1)
    const callSite = activity.here()
    const forget = activity.noteStarted(() => request, callSite)
    const endWait = activity.beginWait('request')
    const isBeingRead = (body: Partial<ReadableStream>): boolean => unfinished.has(url) && body.locked === true
    return whenDone(proceed, (error, response) => {
      forget()
      endWait()
      if (error || !response) count(url, -1)
      else if (unfinished.has(url)) {
        const { body } = response as Response
        activity.noteStartedObject(body ?? {}, (each) => (isBeingRead(each) ? request : undefined), callSite)
      }
    })
  })
}

export function watchPageActivity(activity: Activity, patches: Patches): void {
  function onMade<T extends EventTarget>(name: string, look: (made: T) => Started | undefined): void {
    patches.construction('pageActivity', globalThis, name, (construct) => {
      if (name === 'Worker') {
        noteSighting('worker')
        for (const listener of activity.listeners) listener.onPageWorker?.()
      }
      const made = construct() as T
      activity.noteStartedObject(made, look)
      for (const listener of activity.listeners) listener.onConnect?.(made)
      return made
    })
  }
  captureResourceObserver()
  onMade('Worker', () => ({ is: 'Worker' }))
  onMade('WebSocket', lookAtConnection)
  onMade('EventSource', lookAtConnection)
  watchFetch(activity, patches)
  watchXmlHttpRequests(activity, patches)
  watchFrames(activity, patches)
  watchTimers(activity, patches)
}

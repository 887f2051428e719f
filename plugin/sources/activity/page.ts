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
    if (typeof id === 'number') pending.set(id, { ...timer, callback })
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

function watchFrames(activity: Activity, patches: Patches): void {
  const ends = new Map<unknown, (hasCome: boolean) => void>()
  function end(id: unknown, hasCome: boolean): void {
    ends.get(id)?.(hasCome)
    ends.delete(id)
  }
  patches.method<object>('pageActivity', globalThis, 'requestAnimationFrame', function (original, [callback, ...rest]) {
    if (typeof callback !== 'function') return original.call(this, callback, ...rest)
    function noted(this: unknown, ...args: unknown[]): unknown {
      end(id, true)
      return Reflect.apply(callback as Method, this, args) as unknown
    }
    const id: unknown = original.call(this, noted, ...rest)
    ends.set(id, activity.requestFrame())
    return id
  })
  patches.method<object>('pageActivity', globalThis, 'cancelAnimationFrame', function (original, args) {
    end(args[0], false)
    return original.apply(this, args)
  })
}

function watchXmlHttpRequests(activity: Activity, patches: Patches): void {
  const prototype = prototypeOf(globalThis, 'XMLHttpRequest') ?? {}
  const opened = new WeakMap<object, Started>()
  patches.method('pageActivity', prototype, 'open', function (original, args) {
    const result = original.apply(this, args)
    opened.set(this, { is: 'request', method: String(args[0]), origin: originOf(args[1]) })
    return result
  })
  patches.method('pageActivity', prototype, 'send', function (original, args) {
    activity.noteStartedObject(this as XMLHttpRequest, (request) =>
      request.readyState > request.UNSENT && request.readyState < request.DONE ? opened.get(request) : undefined,
    )
    return original.apply(this, args)
  })
}

function watchFetch(activity: Activity, patches: Patches): void {
  /** By URL. A request gets its entry in the timeline once its body has ended. */
  const unfinished = new Map<string, number>()
  const count = (url: string, by: number): unknown =>
    (unfinished.get(url) ?? 0) + by > 0 ? unfinished.set(url, (unfinished.get(url) ?? 0) + by) : unfinished.delete(url)
  const { PerformanceObserver, URL } = globalThis
  let observer: PerformanceObserver | undefined

  patches.method('pageActivity', globalThis as object, 'fetch', function (original, args) {
    const [target, options] = args as [Partial<Request> | undefined, RequestInit?]
    const given = target?.url ?? String(args[0])
    const url = URL.canParse(given, document.baseURI) ? new URL(given, document.baseURI).href : ''
    const request: Started = {
      is: 'request',
      method: options?.method ?? target?.method ?? 'GET',
      origin: originOf(given),
    }
    if (!observer) {
      observer = new PerformanceObserver((list) => list.getEntries().forEach(({ name }) => count(name, -1)))
      observer.observe({ type: 'resource' })
    }
    if (url.startsWith('http')) count(url, 1)
    const callSite = activity.here().release()
    const forget = activity.noteStarted(() => request, callSite)
    const endWait = activity.beginWait('request')
    const isBeingRead = (body: Partial<ReadableStream>): boolean => unfinished.has(url) && body.locked === true
    return whenDone(
      () => original.apply(this, args),
      (error, response) => {
        forget()
        endWait()
        if (error || !response) count(url, -1)
        else if (unfinished.has(url)) {
          const { body } = response as Response
          activity.noteStartedObject(body ?? {}, (each) => (isBeingRead(each) ? request : undefined), callSite)
        }
      },
    )
  })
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
  watchFetch(activity, patches)
  watchXmlHttpRequests(activity, patches)
  watchFrames(activity, patches)
  watchTimers(activity, patches)
}

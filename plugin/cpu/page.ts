// CPU wait in a page, which cannot read the system's counts and is sent them, and the waits that only a page has.
import type { Clock } from '../clock/clock.js'
import type { CpuSettings, Period } from '../protocol.js'
import type { Activity } from '../sources/activity/activity.js'
import { unspied } from '../util/originals.js'
import { whenDone } from '../util/outcome.js'
import { type Method, type Patches, prototypeOf } from '../util/patch.js'
import { dateNow, now } from '../util/realm.js'
import type { HostChannel } from '../vitest/browser/channel-page.js'
import { CHANNEL_PATH, type PageCounts } from '../vitest/browser/channel.js'
import { type Counts, type CpuReader, OWN_THREAD } from './counts.js'
import { CpuWait } from './cpu-wait.js'
import { ANY_WORKER } from './readings.js'
import { REQUEST, type Subject, TIMER, type WaitLog } from './waits.js'

const WORKER = { on: 'a Worker', helper: ANY_WORKER }
const ANIMATION = { on: 'an animation' }
const MESSAGE = { on: 'a message' }

class PageReader implements CpuReader {
  seesWaits = true
  readonly seesTeam: boolean
  readonly #host: HostChannel
  #unread: Counts | undefined
  /** On the host's clock. */
  #until = 0
  #occupiedUntil = 0

  constructor(host: HostChannel, seesTeam: boolean) {
    this.#host = host
    this.seesTeam = seesTeam
    host.on('cpuCounts', (counts) => this.#take(counts))
  }

  read(forVerdict: boolean): Counts | undefined {
    if (forVerdict) this.#take(this.#host.callBlocking('cpuCounts', { since: this.#until }))
    const counts = this.#unread
    this.#unread = undefined
    return counts
  }

  async fetch(): Promise<void> {
    this.#take(await this.#host.call('cpuCounts', { since: this.#until }))
  }

  /** An answer may overtake what was sent unasked, so a sample can come twice. */
  #take(counts: PageCounts | undefined): void {
    if (!counts) return
    this.seesWaits = counts.seesWaits
    const ahead = now() - dateNow() + counts.epoch
    const inPageTime = <T extends Period>(item: T): T => ({ ...item, from: item.from + ahead, to: item.to + ahead })
    for (const { machine, threads } of counts.samples.filter((sample) => sample.machine.to > this.#until)) {
      this.#until = machine.to
      this.#unread ??= { threads: [], machine: [], occupied: [] }
      this.#unread.machine.push(inPageTime(machine))
      for (const { from, to, cpu, wait } of threads.filter(({ thread }) => thread === OWN_THREAD)) {
        this.#unread.occupied.push(inPageTime({ from: Math.max(from, this.#occupiedUntil), to, ms: cpu + wait, cpu }))
        this.#occupiedUntil = to
      }
      this.#unread.threads.push(...threads.map(inPageTime))
    }
  }
}

function watchRequests(log: WaitLog, patches: Patches): void {
  function noteResources(entries: PerformanceEntry[]): void {
    for (const { name, startTime, duration } of entries) {
      if (!name.includes(CHANNEL_PATH)) log.add(REQUEST, startTime, startTime + duration)
    }
  }
  const observer = new PerformanceObserver((list) => noteResources(list.getEntries()))
  observer.observe({ type: 'resource' })
  log.beforeReading(() => noteResources(observer.takeRecords()))
  patches.add(() => observer.disconnect())
  // A body has no entry until its end.
  patches.method(
    'pageWaits',
    prototypeOf(globalThis, 'ReadableStreamDefaultReader') ?? {},
    'read',
    function (original, args) {
      return whenDone(() => original.apply(this, args), log.begin(REQUEST))
    },
  )
}

function watchMessages(log: WaitLog, patches: Patches, activity: Activity): void {
  function follow(target: EventTarget, subject: Subject): void {
    log.sent(target)
    for (const type of ['open', 'message', 'error']) {
      unspied(target).addEventListener(type, () => log.delivered(target, subject))
    }
  }
  const followed = new WeakSet<object>()
  const followOnce = (target: EventTarget): void => {
    if (!followed.has(target)) follow(target, target instanceof Worker ? WORKER : REQUEST)
    followed.add(target)
  }
  patches.add(activity.listen({ onConnect: followOnce }))
  for (const name of ['BroadcastChannel', 'SharedWorker']) {
    patches.construction('pageWaits', globalThis, name, (construct) => {
      const made = construct() as EventTarget & { port?: MessagePort }
      follow(made.port ?? made, MESSAGE)
      return made
    })
  }
  // The parent frame is Vitest's.
  const onMessage = ({ source }: MessageEvent): unknown => source && source !== parent && log.delivered(source, MESSAGE)
  unspied(globalThis).addEventListener('message', onMessage, true)
  patches.add(() => unspied(globalThis).removeEventListener('message', onMessage, true))
  patches.method('pageWaits', prototypeOf(globalThis, 'Worker') ?? {}, 'postMessage', function (original, args) {
    followOnce(this as Worker)
    log.sent(this)
    // It may answer on a port that it is handed, where nobody sees it.
    const { transfer = args[1] } = Object(args[1]) as { transfer?: unknown }
    if (Array.isArray(transfer) && transfer.some((item) => item instanceof MessagePort)) {
      log.add(WORKER, now(), Infinity)
    }
    return original.apply(this, args)
  })
}

function watchAnimations(log: WaitLog, patches: Patches): void {
  const { getComputedStyle } = globalThis
  function onEnd(event: Event): void {
    // That of an SVG animation, a sound or a video does not say how long it took.
    if (!('elapsedTime' in event)) return log.delivered(event.target!, ANIMATION)
    const { elapsedTime, pseudoElement, target } = event as AnimationEvent
    const style = target instanceof Element ? getComputedStyle(target, pseudoElement) : undefined
    const delays = style?.[event.type === 'transitionend' ? 'transitionDelay' : 'animationDelay'] ?? ''
    const delay = Math.max(0, ...delays.split(',').map((seconds) => Number.parseFloat(seconds) || 0))
    log.add(ANIMATION, now() - 1000 * (delay + elapsedTime))
  }
  function listenIn(root: EventTarget): void {
    for (const type of ['animationend', 'animationiteration', 'transitionend', 'endEvent', 'ended']) {
      unspied(root).addEventListener(type, onEnd, true)
      if (root === globalThis) patches.add(() => unspied(root).removeEventListener(type, onEnd, true))
    }
  }
  listenIn(globalThis)
  patches.method('pageWaits', Element.prototype, 'attachShadow', function (original, args) {
    const root = original.apply(this, args) as ShadowRoot
    listenIn(root)
    return root
  })
  // A test that awaits `finished` goes on before any event is sent, and may have ended the animation by then.
  const finished = Reflect.getOwnPropertyDescriptor(Animation.prototype, 'finished')!
  function get(this: Animation): Promise<unknown> {
    const promise = finished.get!.call(this) as Promise<unknown>
    promise.then(log.begin(ANIMATION), () => {})
    return promise
  }
  Reflect.defineProperty(Animation.prototype, 'finished', { get })
  patches.add(() => Reflect.defineProperty(Animation.prototype, 'finished', finished))
  patches.method('pageWaits', Animation.prototype, 'play', function (original, args) {
    original.apply(this, args)
    void this.finished
  })
  patches.method('pageWaits', Element.prototype, 'animate', function (original, args) {
    const animation = original.apply(this, args) as Animation
    void animation.finished
    return animation
  })
}

function watchCallbacks(log: WaitLog, patches: Patches): void {
  for (const name of ['requestIdleCallback', 'setInterval']) {
    patches.method<object>('pageWaits', globalThis, name, function (original, [callback, ...rest]) {
      if (typeof callback !== 'function') return original.call(this, callback, ...rest)
      const noteWait = log.begin(TIMER)
      function noted(this: unknown, ...args: unknown[]): unknown {
        noteWait()
        return (callback as Method).apply(this, args)
      }
      return original.call(this, noted, ...rest)
    })
  }
  patches.method('pageWaits', AbortSignal, 'timeout', function (original, args) {
    const signal = original.apply(this, args) as AbortSignal
    unspied(signal).addEventListener('abort', log.begin(TIMER))
    return signal
  })
}

export function countCpuWaitInPage(
  clock: Clock,
  activity: Activity,
  { reader, cores }: CpuSettings,
  host: HostChannel,
): CpuWait {
  function watchWaits(log: WaitLog, patches: Patches): void {
    watchRequests(log, patches)
    watchMessages(log, patches, activity)
    watchAnimations(log, patches)
    watchCallbacks(log, patches)
  }
  return new CpuWait({ clock, activity, reader: new PageReader(host, reader === 'linux'), cores, watchWaits })
}

// CPU wait in a page, which cannot read the system's counts and is sent them, and the waits that only a page has.
import type { Clock } from '../clock/clock.js'
import type { CpuSettings, Period } from '../protocol.js'
import type { Activity } from '../sources/activity/activity.js'
import { observeResources } from '../sources/activity/resources.js'
import { ANY_WORKER } from '../timeline/readings.js'
import { OWN_THREAD } from '../timeline/timeline.js'
import { guard } from '../util/guard.js'
import { unspied } from '../util/originals.js'
import { whenDone } from '../util/outcome.js'
import { type Patches, precededBy, prototypeOf } from '../util/patch.js'
import { dateNow, now, thenOf } from '../util/realm.js'
import type { HostChannel } from '../vitest/browser/channel-page.js'
import { CHANNEL_PATH, type PageCounts } from '../vitest/browser/channel.js'
import type { Counts, CpuReader } from './counts.js'
import { CpuWait } from './cpu-wait.js'
import { REQUEST, type Subject, TIMER, type WaitLog } from './waits.js'

const WORKER = { on: 'a Worker', helper: ANY_WORKER }
const ANIMATION = { on: 'an animation' }
const DATABASE = { on: 'IndexedDB' }
const FRAME = { on: 'another frame' }
const MESSAGE = { on: 'a message' }

class PageReader implements CpuReader {
  seesWaits = true
  readonly seesTeam: boolean
  readonly #host: HostChannel
  #unread: Counts | undefined
  /** The end of the latest sample that has been taken in, on the host's clock. */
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

  /** Takes in the host's counts. An answer may overtake a batch that was sent unasked, so a sample can come twice. */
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
  const observer = observeResources(
    ({ name, startTime, duration }) => name.includes(CHANNEL_PATH) || log.add(REQUEST, startTime, startTime + duration),
  )
  log.atEachCheckpoint(observer.flush)
  patches.add(observer.stop)
  // A response has no resource timing entry until its body has ended, so each read of a stream is a wait too.
  patches.method('pageWaits', prototypeOf(globalThis, 'ReadableStreamDefaultReader') ?? {}, 'read', function (proceed) {
    return whenDone(proceed, log.begin(REQUEST))
  })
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
  // A message from the parent frame is Vitest's own, and no wait of the test's.
  const onMessage = ({ source }: MessageEvent): unknown => source && source !== parent && log.delivered(source, MESSAGE)
  unspied(globalThis).addEventListener('message', onMessage, true)
  patches.add(() => unspied(globalThis).removeEventListener('message', onMessage, true))
  patches.method('pageWaits', prototypeOf(globalThis, 'Worker') ?? {}, 'postMessage', function (proceed, args) {
    followOnce(this as Worker)
    log.sent(this)
    // A Worker that is handed a port may answer on it, where no hook sees that. So the wait never ends.
    const { transfer = args[1] } = Object(args[1]) as { transfer?: unknown }
    if (Array.isArray(transfer) && transfer.some((item) => item instanceof MessagePort)) {
      log.add(WORKER, now(), Infinity)
    }
    return proceed()
  })
}

function watchAnimations(log: WaitLog, patches: Patches): void {
  const { getComputedStyle } = globalThis
  const onEnd = guard('pageWaits', (event: Event) => {
    // The end event of an SVG animation, a sound or a video does not say how long it took.
    if (!('elapsedTime' in event)) return log.delivered(event.target!, ANIMATION)
    const { elapsedTime, pseudoElement, target } = event as AnimationEvent
    const style = target instanceof Element ? getComputedStyle(target, pseudoElement) : undefined
    const delays = style?.[event.type === 'transitionend' ? 'transitionDelay' : 'animationDelay'] ?? ''
    const delay = Math.max(0, ...delays.split(',').map((seconds) => Number.parseFloat(seconds) || 0))
    log.add(ANIMATION, now() - 1000 * (delay + elapsedTime))
  })
  function listenIn(root: EventTarget): void {
    for (const type of ['animationend', 'animationiteration', 'transitionend', 'endEvent', 'ended']) {
      unspied(root).addEventListener(type, onEnd, true)
      if (root === globalThis) patches.add(() => unspied(root).removeEventListener(type, onEnd, true))
    }
  }
  listenIn(globalThis)
  patches.method('pageWaits', Element.prototype, 'attachShadow', function (proceed) {
    const root = proceed() as ShadowRoot
    listenIn(root)
    return root
  })
  // A test that awaits `finished` goes on before any event is sent, and may have ended the animation by then.
  patches.getter('pageWaits', Animation.prototype, 'finished', (proceed) => {
    const promise = proceed() as Promise<unknown>
    void thenOf(promise, log.begin(ANIMATION), () => {})
    return promise
  })
  patches.method('pageWaits', Animation.prototype, 'play', function (proceed) {
    proceed()
    void this.finished
  })
  patches.method('pageWaits', Element.prototype, 'animate', function (proceed) {
    const animation = proceed() as Animation
    void animation.finished
    return animation
  })
}

/** Another page, or a Worker, can hold a database's transaction up for as long as it likes. */
function watchDatabases(log: WaitLog, patches: Patches): void {
  function waitFor(target: unknown, types: string[]): unknown {
    const noteWait = log.begin(DATABASE)
    for (const type of types) unspied(target as EventTarget).addEventListener(type, noteWait, true)
    return target
  }
  for (const name of ['open', 'deleteDatabase']) {
    patches.method('pageWaits', prototypeOf(globalThis, 'IDBFactory') ?? {}, name, (proceed) =>
      waitFor(proceed(), ['upgradeneeded', 'success', 'error']),
    )
  }
  // The events of a transaction's requests pass through the transaction first, so listening there covers them all.
  patches.method('pageWaits', prototypeOf(globalThis, 'IDBDatabase') ?? {}, 'transaction', (proceed) =>
    waitFor(proceed(), ['success', 'error', 'complete', 'abort']),
  )
}

/**
 * A frame has timers and requests of its own, which no hook sees. So all the time in which there is one may be a wait.
 */
function watchFrames(log: WaitLog, patches: Patches): void {
  let frameSince: number | undefined
  function update(): void {
    if (frameSince !== undefined) log.add(FRAME, frameSince)
    frameSince = window.length ? now() : undefined
  }
  // A blank frame fires `load` as it is added. Any other frame counts as a request until its `load`.
  const onLoad = guard('pageWaits', update)
  unspied(document).addEventListener('load', onLoad, true)
  patches.add(() => unspied(document).removeEventListener('load', onLoad, true))
  log.atEachCheckpoint(update)
}

function watchCallbacks(log: WaitLog, patches: Patches): void {
  for (const name of ['requestIdleCallback', 'setInterval']) {
    patches.method<object>('pageWaits', globalThis, name, (proceed, args) => {
      if (typeof args[0] === 'function') args[0] = precededBy(args[0], log.begin(TIMER))
      return proceed()
    })
  }
  patches.method('pageWaits', AbortSignal, 'timeout', (proceed) => {
    const signal = proceed() as AbortSignal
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
    watchDatabases(log, patches)
    watchFrames(log, patches)
  }
  return new CpuWait({ clock, activity, reader: new PageReader(host, reader === 'linux'), cores, watchWaits })
}

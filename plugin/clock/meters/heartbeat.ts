import { afterThisCode, isChromium, now, timers } from '../../util/realm.js'
import { type HoldingMeter, holdingMeter, postByMessage } from './holding.js'
import { type Meter, withOwnWaits } from './meter.js'

export interface Heartbeat {
  now: () => number
  /** `waited`: how long the beat stood in the queue once it was due, where that is known. */
  post: (callback: (waited?: number) => void, delay: number) => unknown
  /** The ms between two beats, and so the most busy JS that one beat can miss. */
  period: number
  /** How late a beat may be and still count as on time. */
  slack: number
  /** The clock ticks in whole ms. */
  coarse?: boolean
}

/** In ms. A beat that was queued for longer stood behind another task, maybe one of as low a priority as its own. */
const LONGEST_WAIT = 0.5

/**
 * After this many late beats in a row, or nearly in a row, the holding meter takes over. It does so for `HOLD_FOR` ms,
 * or for as long as has passed since it first took over in this wait, whichever is longer.
 */
const MOST_LATE = 2
const HOLD_FOR = 2000

/**
 * A heartbeat at the lowest priority, which starves while any other task can run. The time between two beats is free if
 * the second came on time; otherwise one period at most, however often the clock is read in between. It cannot tell a
 * busy machine from other JS, so while beats come late, `holder` measures in its place. A known limit: JS that runs
 * between two beats and delays neither is not seen, so a few ms of a page's JS beside a background compile may be
 * credited.
 */
export function heartbeatMeter(tick: () => void, heartbeat: Heartbeat, holder?: HoldingMeter): Meter {
  const { now: time, post, period, slack, coarse } = heartbeat
  let chain: object | undefined
  let lastBeat = -Infinity
  let lastWait = 0
  let beat: 'free' | 'crowded' | undefined
  let lateness = 0
  let holdUntil = -Infinity
  let holding = false
  let firstHeld: number | undefined

  function chooseMeter(): void {
    holding = time() < holdUntil
    if (holding) holder?.start((firstHeld ??= time()))
    else holder?.stop()
  }

  function onBeat(waited: number): void {
    // On a coarse clock, one wait of 1 ms may be a tick that fell into a much shorter one.
    beat = waited > LONGEST_WAIT && !(coarse && waited === 1 && !lastWait) ? 'crowded' : 'free'
    lastWait = waited
    if (holder && !holding && lastBeat > -Infinity) {
      const isLate = beat === 'crowded' || time() > lastBeat + period + slack
      lateness = Math.max(0, lateness + (isLate ? 1 : -0.125))
      // The time of each late beat goes uncredited, so once a wait has needed the holder, one late beat brings it back.
      if (lateness >= MOST_LATE || (isLate && firstHeld !== undefined)) {
        holdUntil = time() + Math.max(HOLD_FOR, time() - (firstHeld ?? Infinity))
        lateness = MOST_LATE - 1
      }
    }
    tick()
    beat = undefined
    lastBeat = time()
    chooseMeter()
  }

  function arm(mine: object, delay: number): void {
    post((waited = 0) => {
      if (chain !== mine) return
      onBeat(waited)
      arm(mine, period)
    }, delay)
  }

  return {
    start() {
      lastBeat = -Infinity // the code that opened the span is still running
      arm((chain = {}), 0)
      chooseMeter()
    },
    stop() {
      chain = undefined
      firstHeld = undefined
      holder?.stop()
    },
    free(from, to) {
      if (holding) return holder!.free(from, to)
      if (beat === 'crowded') return 0
      // The first beat is queued as the code that opened the span returns, so only its own short wait is free.
      if (lastBeat === -Infinity) return beat && lastWait <= LONGEST_WAIT ? Math.min(lastWait, to - from) : 0
      const onTime = beat && to <= lastBeat + period + slack
      return onTime ? to - from : Math.max(0, Math.min(to, lastBeat + period) - from)
    },
  }
}

interface Scheduler {
  postTask?(callback: () => void, options: { priority: 'background' }): Promise<void>
}

const { scheduler } = globalThis as { scheduler?: Scheduler }
const postTask = scheduler?.postTask?.bind(scheduler)
const postLast = postTask && ((task: () => void) => postTask(task, { priority: 'background' }))

/** Whether the clock ticks in whole ms. Chromium's ticks in tenths, and so shows a whole number only by chance. */
const hasCoarseClock = (): boolean => !isChromium && Number.isInteger(now())

/** Undefined in a browser with no low priority, where a heartbeat would miss JS in short tasks. */
export function pageHeartbeat(): Heartbeat | undefined {
  if (!postLast) return undefined
  const post: Heartbeat['post'] = (callback, delay) => {
    function queue(): void {
      const due = now()
      void postLast!(() => callback(now() - due))
    }
    // The delay is a timer's, as Chromium stretches `postTask`'s own delay by up to 8 ms to meet another timer.
    return delay ? timers.setTimeout(queue, delay) : afterThisCode(queue)
  }
  return { now, post, period: 2, slack: 2, coarse: hasCoarseClock() }
}

export function pageHolder(tick: () => void): HoldingMeter {
  return holdingMeter(tick, {
    now,
    post: postLast ?? postByMessage(),
    yields: Boolean(postLast),
    coarse: hasCoarseClock(),
  })
}

export function pageMeter(tick: () => void): Meter {
  const holder = pageHolder(tick)
  const heartbeat = pageHeartbeat()
  return withOwnWaits(heartbeat ? heartbeatMeter(tick, heartbeat, holder) : holder)
}

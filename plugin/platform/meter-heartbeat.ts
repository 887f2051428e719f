import { holdingMeter, postByMessage } from './meter-holding.js'
import type { Meter } from './meter.js'
import { now, timers } from './realm.js'

export interface Heartbeat {
  now: () => number
  /** `waited`: how long the beat stood in the queue once it was due, where that is known. */
  post: (callback: (waited?: number) => void, delay: number) => unknown
  /** ms between beats, and so the most busy JS that one beat can miss. */
  period: number
  /** How late a beat may be and still count as on time. */
  slack: number
}

/** A beat that stands in the queue for longer was behind a task, maybe one of as low a priority as its own. */
const LONGEST_WAIT = 0.5

interface Scheduler {
  postTask(callback: () => void, options: { priority: 'background' }): Promise<void>
}

function backgroundHeartbeat(postTask: Scheduler['postTask']): Heartbeat {
  // Not postTask's own delay, which Chromium stretches by up to 8 ms to meet another timer.
  const post: Heartbeat['post'] = (callback, delay) =>
    timers.setTimeout(() => {
      const due = now()
      void postTask(() => callback(now() - due), { priority: 'background' })
    }, delay)
  return { now, post, period: 2, slack: 2 }
}

/**
 * A heartbeat at the lowest priority, which starves while any other task can run. The time between two beats is
 * free if the second came on time; otherwise one period at most, however often the clock is read in between.
 */
export function heartbeatMeter(tick: () => void, { now: time, post, period, slack }: Heartbeat): Meter {
  let chain: object | undefined
  let lastBeat = -Infinity
  let beat: 'free' | 'crowded' | undefined

  function arm(mine: object, delay: number): void {
    post((waited = 0) => {
      if (chain !== mine) return
      beat = waited > LONGEST_WAIT ? 'crowded' : 'free'
      tick()
      beat = undefined
      lastBeat = time()
      arm(mine, period)
    }, delay)
  }

  return {
    start() {
      lastBeat = -Infinity // the code that opened the span is still running
      arm((chain = {}), 0)
    },
    stop() {
      chain = undefined
    },
    free(from, to) {
      if (beat === 'crowded') return 0
      const onTime = beat && to <= lastBeat + period + slack
      return onTime ? to - from : Math.max(0, Math.min(to, lastBeat + period) - from)
    },
  }
}

export function pageMeter(tick: () => void): Meter {
  const { scheduler } = globalThis as { scheduler?: Partial<Scheduler> }
  const postTask = scheduler?.postTask?.bind(scheduler)
  // With no low priority, a heartbeat cannot tell a free thread from one that is busy in short tasks.
  return postTask ? heartbeatMeter(tick, backgroundHeartbeat(postTask)) : holdingMeter(tick, now, postByMessage())
}

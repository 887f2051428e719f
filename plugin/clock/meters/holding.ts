import { captureMethods, unspied } from '../../util/originals.js'
import type { Meter } from './meter.js'

/**
 * The length of a hold, in ms. The gap between two holds goes uncredited, so holds grow with the wait, unless they
 * would keep other tasks waiting.
 */
const HOLD = { shortest: 1, onCoarseClock: 8, longest: 32, shareOfWait: 1 / 16 }
/** A task that waited longer than this for its turn stood behind other JS, which must not be held up. */
const LONGEST_WAIT = 0.25

export interface Holder {
  now: () => number
  post: (task: () => void) => unknown
  /** The tasks that `post` queues run only when no other task can, so they hold nobody up. */
  yields?: boolean
  coarse?: boolean
}

export interface HoldingMeter extends Meter {
  /**
   * When holding resumes within one wait, pass the time at which it first began, so that the holds keep their length.
   */
  start(firstHeld?: number): void
}

/**
 * Makes a function that queues a task with no timer's delay. In a realm with no `MessageChannel`, such as a bare vm
 * context, that function does nothing.
 */
export function postByMessage(): (task: () => void) => void {
  const { MessageChannel: Channel, MessagePort: Port } = globalThis as Partial<typeof globalThis>
  if (!Channel) return () => {}
  captureMethods(Port?.prototype, ['postMessage'])
  let channel: MessageChannel | undefined
  return (task) => {
    channel ??= new Channel()
    channel.port1.onmessage = task
    unspied(channel.port2).postMessage(undefined)
  }
}

/** Holds the thread in short tasks of its own. Time inside those is nobody else's JS, however busy the machine is. */
export function holdingMeter(tick: () => void, { now, post, yields, coarse }: Holder): HoldingMeter {
  let running = false
  let postedAt: number | undefined
  let holding = false
  let since = -Infinity

  function postNext(): void {
    postedAt = now()
    post(hold)
  }

  function hold(): void {
    const start = now()
    if (running && (yields || start - postedAt! <= LONGEST_WAIT)) {
      // Wait for a coarse clock's next tick, as other JS may have had most of the tick that is under way.
      if (coarse) while (now() === start);
      const grown = yields ? Math.min(HOLD.longest, (start - since) * HOLD.shareOfWait) : 0
      const length = Math.max(grown, coarse ? HOLD.onCoarseClock : HOLD.shortest)
      tick()
      holding = true
      while (now() - start < length);
      tick()
      holding = false
    }
    if (running) postNext()
    else postedAt = undefined
  }

  return {
    start(firstHeld = now()) {
      if (!running) since = firstHeld
      running = true
      if (postedAt === undefined) postNext()
    },
    stop() {
      running = false
    },
    free: (from, to) => (holding ? to - from : 0),
  }
}

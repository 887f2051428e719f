import { Math } from '../text/builtins.js'
import type { Meter } from './meter.js'
import { captureMethods, unspied } from './originals.js'

/**
 * In ms. The gap between two holds is lost, so they grow for as long as no span begins or ends. They stay at their
 * shortest where they do not yield to other tasks, and `brief` while a compile may itself be a chain of tasks.
 */
const HOLD = { shortest: 1, onCoarseClock: 8, brief: 32, longest: 2000, shareOfWait: 1 / 16 }
/** A task that waited longer than this for its turn stood behind other JS, which must not be held up. */
const LONGEST_WAIT = 0.25

export interface Holder {
  now: () => number
  post: (task: () => void) => unknown
  /** Its tasks run only when no other can, so they hold nobody up. */
  yields?: boolean
  coarse?: boolean
  /** Blocks the thread without using a core, which the compile may need. It may be woken early. False if it cannot. */
  sleep?: (ms: number) => boolean
}

export interface HoldingMeter extends Meter {
  /** After a break in one wait, the holds go on growing from when it was `firstHeld`. */
  start(firstHeld?: number): void
}

/** Queues a task with no timer's delay. In a realm with no event loop, such as a bare vm context, it does nothing. */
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
export function holdingMeter(tick: () => void, { now, post, yields, coarse, sleep }: Holder): HoldingMeter {
  let running = false
  let postedAt: number | undefined
  let holding = false
  let since = -Infinity
  let longest = HOLD.longest

  function postNext(): void {
    postedAt = now()
    post(hold)
  }

  function hold(): void {
    const start = now()
    if (running && (yields || start - postedAt! <= LONGEST_WAIT)) {
      // Other JS may have had most of the tick that is under way.
      if (coarse) while (now() === start);
      const grown = yields ? Math.min(longest, (start - since) * HOLD.shareOfWait) : 0
      const length = Math.max(grown, coarse ? HOLD.onCoarseClock : HOLD.shortest)
      tick()
      holding = true
      const hasSlept = length > HOLD.brief && sleep?.(length)
      if (!hasSlept) while (now() - start < length);
      tick()
      holding = false
    }
    if (running) postNext()
    else postedAt = undefined
  }

  return {
    start(firstHeld = now()) {
      if (!running) since = Math.max(since, firstHeld)
      running = true
      if (postedAt === undefined) postNext()
    },
    stop() {
      running = false
    },
    noteChange(needsTasks) {
      since = now()
      longest = needsTasks ? HOLD.brief : HOLD.longest
    },
    free: (from, to) => (holding ? to - from : 0),
  }
}

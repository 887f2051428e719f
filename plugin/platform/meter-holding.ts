import type { Meter } from './meter.js'
import { captureMethods, unspied } from './originals.js'

/** In ms. */
const HOLD = 1
/** A task that waited longer than this for its turn stood behind other JS, which must not be held up. */
const LONGEST_WAIT = 0.25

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

/** Holds the thread for 1 ms at a time in tasks of its own. Time inside those is nobody else's JS. */
export function holdingMeter(tick: () => void, now: () => number, post: (task: () => void) => void): Meter {
  let running = false
  let postedAt: number | undefined
  let holding = false

  function postNext(): void {
    postedAt = now()
    post(hold)
  }

  function hold(): void {
    const start = now()
    if (running && start - postedAt! <= LONGEST_WAIT) {
      tick()
      holding = true
      while (now() - start < HOLD);
      tick()
      holding = false
    }
    if (running) postNext()
    else postedAt = undefined
  }

  return {
    start() {
      running = true
      if (postedAt === undefined) postNext()
    },
    stop() {
      running = false
    },
    free: (from, to) => (holding ? to - from : 0),
  }
}

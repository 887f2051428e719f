// What a test in Node may have been waiting for. Node's async hooks tell of every callback that runs. A few sorts of
// callback leave a budget's excuse standing, and any other was a wait.
import type { Activity } from '../sources/activity/activity.js'
import { canLeavePromisesOut, createAsyncHook } from '../util/async-hooks.js'
import { guard } from '../util/guard.js'
import { nodeApi } from '../util/node-api.js'
import type { Patches } from '../util/patch.js'
import { builtin, now } from '../util/realm.js'
import { childSubject, type Helpers } from './helpers.js'
import { BLOCKING_WAIT, REQUEST, type Subject, UNWATCHED, type WaitLog } from './waits.js'

/**
 * The classes of async resource whose callback is no wait: microtasks, immediates, and computation in the thread pool.
 * Timers are listed too, as `Activity` reports them. Most of these names are Node's internal ones.
 */
const NO_WAIT = /^(?:Promise|Immediate|Timeout|\w+Job|Zlib|Brotli\w+|Zstd\w+)$/
/** The words of a message for a callback, by its class. */
const SUBJECTS: [RegExp, Subject][] = [
  [/^(?:TCP|TLS|UDP|Pipe|Http|HTTP|Write|Send|Shutdown|Get\w+Info|Query|Channel)/, REQUEST],
  [/^(?:FSEvent|StatWatcher)$/, { on: "a file's change" }],
  [/^(?:FSReq|File|Dir)/, { on: 'a file, which could be a pipe' }],
  [/^MessagePort$/, { on: 'a message on a port' }],
  [/^Signal$/, { on: 'a signal' }],
]
const ANY_OTHER = { on: 'a callback from outside the test' }

/**
 * The pipe or port over which this worker talks to Vitest's process. Node keeps a fork's pipe under the private symbol
 * `kChannelHandle` (lib/internal/child_process.js).
 */
function vitestsChannels(): Set<unknown> {
  const { process } = nodeApi!
  const pipe = Object.getOwnPropertySymbols(process).find(({ description }) => description === 'kChannelHandle')
  return new Set([pipe && Reflect.get(process, pipe), builtin!('worker_threads').parentPort])
}

export class NodeWaits {
  readonly #activity: Activity
  readonly #helpers: Helpers
  readonly #isMachineBusy: () => boolean
  readonly #channels = vitestsChannels()
  readonly #hasCheapHook = canLeavePromisesOut()
  readonly #MessagePort = builtin!('worker_threads').MessagePort

  constructor(activity: Activity, helpers: Helpers, isMachineBusy: () => boolean) {
    this.#activity = activity
    this.#helpers = helpers
    this.#isMachineBusy = isMachineBusy
  }

  watch(log: WaitLog, patches: Patches): void {
    const { process } = nodeApi!
    this.#watchCallbacks(log, patches)
    log.watchClock(process.hrtime, 'bigint')
    log.watchClock(process, 'hrtime')
    patches.add(
      this.#activity.listen({
        onBlock(child) {
          const from = now()
          return (result) => log.add(child ? childSubject(Object(result) as object) : BLOCKING_WAIT, from)
        },
      }),
    )
  }

  /** What the code was waiting for, if a callback of `resource` runs. Undefined if that callback is no wait. */
  #subjectOf(resource: object): Subject | undefined {
    const name = (Reflect.getPrototypeOf(resource)?.constructor.name as string | undefined) ?? ''
    // The resource of `process.nextTick` is a plain object. An AsyncResource runs inside some other callback, or as a
    // microtask.
    const isTick = name === 'Object' && Object.hasOwn(resource, 'callback')
    if (NO_WAIT.test(name) || isTick || resource instanceof nodeApi!.AsyncResource) return undefined
    if (resource instanceof Promise || this.#channels.has(resource) || this.#isDeafPort(resource)) return undefined
    // The resource of a write has the pipe that it goes to as its `handle`.
    const helper = this.#helpers.ownerOf(resource) ?? this.#helpers.ownerOf(Reflect.get(resource, 'handle'))
    return helper ?? SUBJECTS.find(([pattern]) => pattern.test(name))?.[1] ?? ANY_OTHER
  }

  /**
   * Whether `resource` is a port to which no code of the test's listens, so that nobody can be waiting for it. Node has
   * such a port for each Worker, which closes as the Worker exits. See `lib/internal/worker/messaging.js` in Node.
   */
  #isDeafPort(resource: object): boolean {
    const hasListener = (type: string): boolean =>
      nodeApi!.getEventListeners(resource as EventTarget, type).some(({ name }) => name !== 'handleMessageFromThread')
    return resource instanceof this.#MessagePort && !hasListener('message') && !hasListener('close')
  }

  #watchCallbacks(log: WaitLog, patches: Patches): void {
    const { executionAsyncResource, performance } = nodeApi!
    /** When each resource was set up, or last ran. */
    const lastActive = new WeakMap<object, number>()
    const before = guard('nodeCallbacks', () => {
      const resource = executionAsyncResource()
      const subject = this.#subjectOf(resource)
      if (!subject) return
      log.add(subject, lastActive.get(resource) ?? this.#activity.findOwner()?.start ?? -Infinity)
      lastActive.set(resource, now())
    })
    function init(_id: number, type: string, _trigger: number, resource: object): void {
      if (!/^(?:Tick|Immediate|Timeout|Microtask)/.test(type)) lastActive.set(resource, now())
    }
    const hook = createAsyncHook(this.#hasCheapHook ? { init, before } : { before })
    patches.add(hook.disable)
    if (this.#hasCheapHook) return hook.enable()

    // In this version of Node a hook slows every promise, so it is on only while the machine is busy.
    const readTurns = (): number | undefined =>
      (performance.nodeTiming.uvMetricsInfo as { loopCount?: number })?.loopCount
    let last = { time: now(), turns: readTurns(), wasOn: false }
    log.atEachCheckpoint(() => {
      const turns = readTurns()
      // No callback of the system's can have run if the event loop has not polled.
      if (!last.wasOn && (turns === undefined || turns !== last.turns)) log.add(UNWATCHED, last.time)
      last = { time: now(), turns, wasOn: this.#isMachineBusy() }
      hook[last.wasOn ? 'enable' : 'disable']()
    })
  }
}

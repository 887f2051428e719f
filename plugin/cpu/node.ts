// CPU wait in Node: the reader, what it is told of a test's helpers, and the waits that only Node has.
import type { ChildProcess } from 'node:child_process'
import type { Worker } from 'node:worker_threads'
import type { Clock } from '../clock/clock.js'
import type { CpuSettings, Period } from '../protocol.js'
import type { Activity } from '../sources/activity/activity.js'
import { type Patches, prototypeOf } from '../util/patch.js'
import { afterThisCode, builtin, nativesOf, now, runtimeName, type TimerHandle, timers } from '../util/realm.js'
import { childName, type CpuReader, History, workerName } from './counts.js'
import { CpuWait } from './cpu-wait.js'
import { LinuxReader } from './readers/linux.js'
import { PortableReader } from './readers/portable.js'
import { BLOCKING_WAIT, REQUEST, type Subject, type WaitLog } from './waits.js'

/** A reader in Node, which must be told what the test starts. */
export interface NodeReader extends CpuReader {
  /** Up to when it has the counts of child processes. */
  readonly childrenSeenUntil: number
  /** It is called before a child process starts. */
  followChildren(): void
  followWorker(worker: Worker): void
  /** A test file has begun or ended on this thread. */
  setRunning(isRunning: boolean): void
  close(): void
}

/** In ms between readings of a thread that is free. A Worker's counts vanish with it, so they are read more often. */
const TICK = { usual: 100, withWorkers: 20 }
const DISPATCH = Symbol.for('nodejs.internal.kHybridDispatch')

/** The Workers and children that are running, and when any child was. */
class Helpers {
  readonly workers = new Map<Worker, Subject>()
  readonly children = new Set<ChildProcess>()
  readonly #lives = new History<Period>()
  readonly #starts = new Set<{ from: number }>()

  /** Call the function returned once the child has ended. */
  beginChild(): () => void {
    const start = { from: now() }
    this.#starts.add(start)
    return () => {
      this.#starts.delete(start)
      this.#lives.add({ ...start, to: now() })
    }
  }

  childrenRan({ from, to }: Period): Period[] {
    const lives = [...this.#lives.since(from), ...[...this.#starts].map((start) => ({ ...start, to }))]
    return lives.map((life) => ({ from: Math.max(from, life.from), to: life.to })).filter((life) => life.from < to)
  }
}

const subjectOf = ({ pid }: { pid?: number }): Subject => ({ on: 'a child process', helper: childName(pid) })

function watchStreams(log: WaitLog, patches: Patches, { children }: Helpers): void {
  const { Socket } = builtin!('net')
  const { Duplex } = builtin!('stream')
  /** A child's pipes are sockets too. Undefined for a stream that lies within this thread. */
  function farEndOf(stream: object): ChildProcess | object | undefined {
    if (!(stream instanceof Socket)) return 'session' in stream ? stream : undefined // HTTP/2
    for (const child of children) if ((child.stdio as unknown[] | undefined)?.includes(stream)) return child
    return stream
  }
  patches.method('nodeWaits', Duplex.prototype, 'write', function (original, args) {
    const end = farEndOf(this)
    if (end) log.sent(end)
    return original.apply(this, args)
  })
  patches.method('nodeWaits', Duplex.prototype, 'push', function (original, args) {
    const end = farEndOf(this)
    if (end) log.delivered(end, children.has(end as ChildProcess) ? subjectOf(end) : REQUEST)
    return original.apply(this, args)
  })
}

function watchPorts(log: WaitLog, patches: Patches, { workers }: Helpers): void {
  const { MessagePort, parentPort } = builtin!('worker_threads')
  const hasPort = (worker: Worker, port: object): boolean =>
    Object.getOwnPropertySymbols(worker).some((key) => worker[key as keyof Worker] === port)
  const workerOf = (port: object): Worker | undefined => [...workers.keys()].find((worker) => hasPort(worker, port))
  patches.method('nodeWaits', MessagePort.prototype, 'postMessage', function (original, args) {
    log.sent(workerOf(this) ?? this)
    return original.apply(this, args)
  })
  patches.method('nodeWaits', MessagePort.prototype, DISPATCH, function (original, args) {
    // With no Worker, a port's other end is on this thread. `parentPort` is Vitest's.
    if (args[1] === 'message' && workers.size && this !== parentPort) {
      const worker = workerOf(this)
      log.delivered(worker ?? this, worker ? workers.get(worker)! : { on: 'a message on a port' })
    }
    return original.apply(this, args)
  })
}

function watchEvents(log: WaitLog, patches: Patches): void {
  function onEvents(prototype: object, events: string[], subject: (emitter: object) => Subject): void {
    patches.method('nodeWaits', prototype, 'emit', function (original, args) {
      if (events.includes(args[0])) log.delivered(this, subject(this))
      return original.apply(this, args)
    })
  }
  onEvents(builtin!('child_process').ChildProcess.prototype, ['message', 'exit'], subjectOf)
  onEvents(builtin!('net').Server.prototype, ['connection', 'request'], () => REQUEST)
  onEvents(builtin!('net').Socket.prototype, ['connect', 'error'], () => REQUEST)
  onEvents(builtin!('dgram').Socket.prototype, ['message'], () => REQUEST)
}

/** Every way to watch a file comes down to one of two natives, which call their `onchange`. */
function watchFiles(log: WaitLog, patches: Patches): void {
  for (const prototype of [
    prototypeOf(nativesOf('fs_event_wrap'), 'FSEvent'),
    prototypeOf(nativesOf('fs'), 'StatWatcher'),
  ]) {
    patches.method('asyncWaits', prototype ?? {}, 'start', function (original, args) {
      log.sent(this)
      patches.method('asyncWaits', this, 'onchange', function (onChange, change) {
        log.delivered(this, { on: "a file's change" })
        return onChange.apply(this, change)
      })
      return original.apply(this, args)
    })
  }
}

function watchNodeWaits(log: WaitLog, patches: Patches, activity: Activity, helpers: Helpers): void {
  watchStreams(log, patches, helpers)
  watchPorts(log, patches, helpers)
  watchEvents(log, patches)
  watchFiles(log, patches)
  const process = builtin!('process')
  log.watchClock(process.hrtime, 'bigint')
  log.watchClock(process, 'hrtime')
  patches.add(
    activity.listen({
      onChild: (child) => log.sent(child),
      onSocket: (socket) => log.sent(socket),
      onWorker(worker) {
        const subject = helpers.workers.get(worker)!
        log.sent(worker)
        worker.prependOnceListener('exit', () => log.delivered(worker, subject))
      },
      onBlock(child) {
        const from = now()
        return (result) => log.add(child ? subjectOf(Object(result) as object) : BLOCKING_WAIT, from)
      },
    }),
  )
}

function openReader(settings: CpuSettings, activeTime: () => number): NodeReader {
  const linux = settings.reader === 'linux' ? new LinuxReader(settings, activeTime) : undefined
  if (linux?.works) return linux
  linux?.close()
  return new PortableReader(activeTime)
}

export interface NodeCpu {
  cpu: CpuWait
  reader: NodeReader
}

/** Undefined in another runtime, which lacks a part of Node's API. */
export function countCpuWaitInNode(
  clock: Clock,
  activity: Activity,
  settings: CpuSettings,
  patches: Patches,
): NodeCpu | undefined {
  if (runtimeName() !== 'Node') return undefined
  const { nodeTiming } = builtin!('perf_hooks').performance
  let blocked = 0
  const reader = openReader(settings, () => now() - nodeTiming.idleTime - blocked)
  const helpers = new Helpers()
  const cpu = new CpuWait({
    clock,
    activity,
    reader,
    cores: settings.cores,
    watchWaits: (log, into) => watchNodeWaits(log, into, activity, helpers),
    unseenIn: ({ from, to }) => helpers.childrenRan({ from: Math.max(from, reader.childrenSeenUntil), to }),
  })

  let timer: TimerHandle | undefined
  function tick(): void {
    cpu.tick()
    timers.clearTimeout(timer)
    timer = timers.setTimeout(tick, helpers.workers.size ? TICK.withWorkers : TICK.usual)
    timer.unref?.()
  }
  function beginChild(): () => void {
    reader.followChildren()
    return helpers.beginChild()
  }
  const stopListening = activity.listen({
    onWorker(worker) {
      reader.followWorker(worker)
      helpers.workers.set(worker, { on: 'a Worker', helper: workerName(worker.threadId) })
      worker.once('exit', () => helpers.workers.delete(worker))
      tick()
    },
    onChild(child) {
      helpers.children.add(child)
      const endChild = beginChild()
      const end = (): unknown => helpers.children.delete(child) && endChild()
      child.once('close', end)
      // One that a test has made as a mock never starts.
      afterThisCode(() => child.spawnfile || end())
    },
    // The thread sleeps in such a call, which an estimate would take for a wait for a core.
    onBlock(child) {
      const start = now()
      const endChild = child ? beginChild() : undefined
      return () => {
        blocked += now() - start
        endChild?.()
      }
    },
  })
  tick()
  patches.add(() => {
    stopListening()
    timers.clearTimeout(timer)
    cpu.waits.stop()
    reader.close()
  })
  return { cpu, reader }
}

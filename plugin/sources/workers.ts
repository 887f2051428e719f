import type { ChildProcess } from 'node:child_process'
import type { Socket } from 'node:net'
import type { Worker } from 'node:worker_threads'
import { whileBlocked } from '../clock/cpu-wait/blocking.js'
import { onChildStart, onWorkerStart } from '../clock/cpu-wait/switch-on.js'
import { whenDone } from '../platform/outcome.js'
import { Patches, type Undo } from '../platform/patch.js'
import { inNode } from '../platform/place.js'
import { builtin, now, runtimeName } from '../platform/realm.js'
import { Object, Reflect } from '../text/builtins.js'
import { noteSign } from './sightings.js'
import { hookOnce } from './source.js'
import { noteStarted, noteStartedObject, type Started } from './started.js'

/** The binding behind `spawnSync` and `execSync`. Their exports cannot be wrapped for those who import them by name. */
export function syncSpawner(): object {
  const process = builtin!('process') as unknown as {
    binding(name: string): object
    execArgv: string[]
    env: NodeJS.ProcessEnv
  }
  try {
    // With that flag, asking prints a warning.
    const warns =
      /pending.deprecation/i.test(`${process.execArgv.join()} ${process.env.NODE_OPTIONS}`) ||
      process.env.NODE_PENDING_DEPRECATION
    return warns || runtimeName() !== 'Node' ? {} : process.binding('spawn_sync')
  } catch {
    return {}
  }
}

const { URL } = globalThis

/** All of a URL that a message may show. One such as `data:` has only its scheme. */
function originOf(url: unknown): string {
  const base = globalThis.location?.href
  if (!URL.canParse(String(url), base)) return 'an invalid URL'
  const { protocol, host } = new URL(String(url), base)
  return host ? `${protocol}//${host}` : protocol
}

function hookPage(patches: Patches): void {
  patches.construction(globalThis, 'Worker', (construct) => {
    noteSign('worker')
    const worker = construct()
    noteStartedObject(worker, () => ({ is: 'Worker' }))
    return worker
  })
  patches.construction(globalThis, 'WebSocket', (construct) => {
    const made = construct() as WebSocket
    noteStartedObject(made, (socket) =>
      socket.readyState <= socket.OPEN ? { is: 'connection', to: originOf(socket.url) } : undefined,
    )
    return made
  })
  patches.method(globalThis as object, 'fetch', function (original, args) {
    const [target, options] = args as [Partial<Request> | undefined, RequestInit?]
    const method = (): string => options?.method ?? target?.method ?? 'GET'
    const forget = noteStarted(() => ({ is: 'request', method: method(), origin: originOf(target?.url ?? target) }))
    return whenDone(() => original.apply(this, args), forget)
  })
}

function watchInPage(): Undo {
  return hookOnce(globalThis, 'workers', hookPage)
}

function lookAtChild({ spawnfile: program, spawnargs, exitCode, signalCode }: ChildProcess): Started | undefined {
  return exitCode === null && signalCode === null
    ? { is: 'child process', program, args: spawnargs.slice(1) }
    : undefined
}

function lookAtSocket(socket: Socket): Started | undefined {
  // An agent keeps idle connections open, and unreferenced.
  const isIdle = (Reflect.get(socket, '_handle') as { hasRef?(): boolean } | null)?.hasRef?.() === false
  if (socket.destroyed || isIdle) return undefined
  const { remoteAddress, remotePort } = socket
  return { is: 'connection', to: remoteAddress ? `${remoteAddress}:${remotePort}` : 'a server that has not answered' }
}

function lookAtFetch({ completed, aborted, method, origin }: FetchRequest): Started | undefined {
  return completed || aborted ? undefined : { is: 'request', method, origin: originOf(origin) }
}

/** As Node's `fetch` tells of it. */
interface FetchRequest {
  completed: boolean
  aborted: boolean
  method: string
  origin: string
}

function watchInNode(): Undo {
  const patches = new Patches()
  function listen<T>(name: string, listener: (message: T) => void): void {
    const channel = builtin!('diagnostics_channel').channel(name)
    channel.subscribe(listener as (message: unknown) => void)
    patches.add(() => channel.unsubscribe(listener as (message: unknown) => void))
  }
  function noteChild(): void {
    noteSign('child process')
    onChildStart()
  }
  listen('worker_threads', ({ worker }: { worker: Worker }) => {
    noteSign('worker')
    noteStartedObject(worker, ({ threadId }) => (threadId < 0 ? undefined : { is: 'Worker' }))
    onWorkerStart(worker)
  })
  listen('child_process', ({ process }: { process: ChildProcess }) => {
    noteChild()
    noteStartedObject(process, lookAtChild)
  })
  listen('net.client.socket', ({ socket }: { socket: Socket }) => noteStartedObject(socket, lookAtSocket))
  listen('undici:request:create', ({ request }: { request: FetchRequest }) => noteStartedObject(request, lookAtFetch))
  patches.method(syncSpawner(), 'spawn', function (original, args) {
    noteChild()
    const start = now()
    const result = whileBlocked(() => original.apply(this, args))
    const {
      file: program,
      args: [, ...given],
    } = args[0] as { file: string; args: string[] }
    const blocked: Started = { is: 'child process', program, args: given, blockedFor: now() - start }
    noteStarted(() => blocked)
    return result
  })
  if (!Object.isFrozen(globalThis.Atomics)) {
    patches.method(globalThis.Atomics, 'wait', function (original, args) {
      return whileBlocked(() => original.apply(this, args))
    })
  }
  return patches.undo
}

/** Follows the Workers, processes and connections that tests start. They make no spans, but a test waits for them. */
export const watchWorkers = inNode ? watchInNode : watchInPage

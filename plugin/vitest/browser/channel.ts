// All that a test page and Vitest's process say to each other. Messages travel on Vite's websocket. A verdict is taken
// synchronously, so a page can also make a call as a blocking request. `channel-page.ts` and `channel-server.ts` are
// the two ends. Each other `*-server.ts` answers one group of calls, which `page.ts` and `actions.ts` make.
import type { Awaits, MachineUsage, ProgressMessage, Usage } from '../../protocol.js'
import type { ThreadCompiles } from '../../sources/v8/events.js'

export const CHANNEL_EVENT = 'compile-clock'
export const CHANNEL_PATH = '/__compile_clock__'
/** A browser command, by which a page's session becomes known over Vitest's own authenticated connection. */
export const CONNECT_COMMAND = '__vitest_compileClock'

/** The start of the name of the performance mark by which a page is found in the trace. Its session's id follows. */
export const TRACE_MARK = 'compile-clock '

/** One page's compile on the GPU. The times are in ms since the Unix epoch. */
export interface GpuCompile {
  id: number
  kind: string
  start: number
  end?: number
}

export interface PageCounts {
  /** Oldest first, on the host's monotonic clock. */
  samples: { machine: MachineUsage; threads: Usage[] }[]
  /** When that clock was at 0, since the Unix epoch. It is sent each time, as it moves when a laptop sleeps. */
  epoch: number
  seesWaits: boolean
}

/** What a page can call in Vitest's process. */
export interface HostCalls {
  startFile(data: { file: string }): { namesBudget: boolean }
  cpuCounts(data: { since: number }): PageCounts
  sourceMap(data: { url: string }): object | null
  watchTransforms(data: { isOn: boolean }): void
  /** A blocking compile has begun or, with `end`, ended. */
  gpuCompile(data: GpuCompile): void
  /** The GPU compiles of the browser's other pages that have not ended by `since`. */
  gpuCompiles(data: { since: number }): GpuCompile[]
  /** The answer to `actionDue`. `left` is the ms until the page is to be asked again, or 0 if the time is up. */
  actionTimeLeft(data: { id: number; left: number }): void
  watchTrace(data: { isOn: boolean }): void
  /** Reads the page's part of the trace. `markedAt` is when the page made its mark, and is sent until it is found. */
  readTrace(data: { markedAt?: number }): ThreadCompiles[] | undefined
  progress(data: ProgressMessage): void
  /** True if the host will take a heap snapshot as the page next stops. */
  expectBreakpoint(data: { marker: string }): boolean | 'too large'
  readAwaits(data: object): Awaits | undefined
  addLookTime(data: { ms: number }): number
  inspect(data: { method: string }): unknown
}

/** What Vitest's process tells a page. */
export interface PageEvents {
  cpuCounts: PageCounts
  /** The server has begun (with `url`) or finished transforming a module for the page. */
  transform: { id: number; url?: string; error?: string }
  /** Another page shares the browser. `stalled`: it is in a long compile. */
  neighbours: { stalled: boolean }
  /** Playwright's timer for an action has run out. `action` is from `actionKey`. */
  actionDue: { id: number; action: string; timeout: number }
  reply: { id: number; result: unknown }
}

export type CallName = keyof HostCalls
export type DataOf<Name extends CallName> = Parameters<HostCalls[Name]>[0]

export interface Call {
  session: string
  name: CallName
  data: unknown
  /** Set if the page wants a reply. */
  id?: number
}

/** The `typeof` of each member of a call's data. One that ends in `?` may be absent. */
export const SHAPES: { [Name in CallName]: Record<keyof DataOf<Name>, string> } = {
  startFile: { file: 'string' },
  cpuCounts: { since: 'number' },
  sourceMap: { url: 'string' },
  watchTransforms: { isOn: 'boolean' },
  gpuCompile: { id: 'number', kind: 'string', start: 'number', end: 'number?' },
  gpuCompiles: { since: 'number' },
  actionTimeLeft: { id: 'number', left: 'number' },
  progress: {
    count: 'number',
    isReset: 'boolean',
    outcomes: 'object',
    file: 'object?',
    limit: 'object?',
    child: 'object?',
    mayBeDebugged: 'boolean?',
    hasLostSignal: 'boolean?',
    stall: 'object?',
  },
  watchTrace: { isOn: 'boolean' },
  readTrace: { markedAt: 'number?' },
  expectBreakpoint: { marker: 'string' },
  readAwaits: {},
  addLookTime: { ms: 'number' },
  inspect: { method: 'string' },
}

/** The name of one of Vitest's own commands, such as `click`. Undefined for a user's. */
export function actionName(command: string): string | undefined {
  return /^__vitest_(.*)/.exec(command)?.[1]
}

/** Tells apart the commands that a page has sent side by side. The first argument is the element. */
export function actionKey(command: string, [target]: unknown[]): string {
  const selector = (target as { selector?: unknown } | undefined)?.selector ?? target
  return typeof selector === 'string' ? `${command} ${selector}` : command
}

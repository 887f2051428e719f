// Linux's counts, from /proc. What is hidden or gone reads as undefined, and so stays run time.
import { files } from '../../util/files.js'
import { nodeApi } from '../../util/node-api.js'
import { builtin, now } from '../../util/realm.js'

/** In ms, since the thread began. */
export interface ThreadTimes {
  cpu: number
  wait: number
}

export interface MachineTimes {
  busy: number
  idle: number
  /** The part of `busy` in which a virtual machine's host had taken the core away. */
  steal: number
}

/** In ms: the unit of the `stat` files, on every architecture that Node runs on. */
export const TICK = 10

/** The buffer is large enough for the lines of some 700 cores in `/proc/stat`. */
const buffer = nodeApi?.allocate(2 ** 16)

export function open(path: string): number | undefined {
  try {
    return files!.openSync(path, 'r')
  } catch {
    return undefined
  }
}

/** Reads an open file again from its start, up to the size of `buffer`. */
export function reread(file: number | undefined): string | undefined {
  if (file === undefined) return undefined
  try {
    return buffer!.toString('latin1', 0, files!.readSync(file, buffer!, 0, buffer!.length, 0))
  } catch {
    return undefined
  }
}

export function close(file: number | undefined): void {
  if (file !== undefined) files!.closeSync(file)
}

export function readOnce(path: string): string | undefined {
  const file = open(path)
  const text = reread(file)
  close(file)
  return text
}

/**
 * A temporary file whose name is removed at once, so that nothing is left however the run ends. Other processes open it
 * by `path` for as long as it is open here. Undefined if none can be made. Call it only while setting up.
 */
export function openNameless(): { file: number; path: string } | undefined {
  const { pid } = builtin!('process')
  const name = `${builtin!('os').tmpdir()}/compile-clock-${pid}-${ownThreadId()}-${now()}`
  try {
    const file = files!.openSync(name, 'wx+', 0o600)
    files!.unlinkSync(name)
    return { file, path: `/proc/${pid}/fd/${file}` }
  } catch {
    return undefined
  }
}

/** Reads the lines of JSON that someone else adds to a file. */
export class Tail {
  readonly #file: number | undefined
  #readUntil = 0

  constructor(file: number | undefined) {
    this.#file = file
  }

  /** The lines that have been added since the last call. A line that is half written is left for the next. */
  read<T>(): T[] {
    try {
      const rest = nodeApi!.allocate(files!.fstatSync(this.#file!).size - this.#readUntil)
      const text = rest.toString('latin1', 0, files!.readSync(this.#file!, rest, 0, rest.length, this.#readUntil))
      const lines = text
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line) as T)
      this.#readUntil += text.lastIndexOf('\n') + 1
      return lines
    } catch {
      return []
    }
  }
}

export function ownThreadId(): string {
  return readOnce('/proc/thread-self/stat')?.split(' ')[0] ?? ''
}

export function threadIds(pid: number): string[] {
  try {
    return files!.readdirSync(`/proc/${pid}/task`)
  } catch {
    return []
  }
}

/** When the thread started, in ticks since the machine did. Ids alone do not tell, as they wrap round. */
export function startOf(pid: number, thread: string): number {
  return Number(statFields(readOnce(`/proc/${pid}/task/${thread}/stat`))[20] ?? -1)
}

/**
 * The fields of a `stat` file, counted from the process's name, which may hold spaces and brackets. See
 * proc_pid_stat(5).
 */
export function statFields(text = ''): string[] {
  return text.slice(text.lastIndexOf(')')).split(' ')
}

/** Parses a `schedstat` file, whose times are in ns. */
export function threadTimes(text: string | undefined): ThreadTimes | undefined {
  if (!text) return undefined
  const [cpu, wait] = text.split(' ')
  return { cpu: Number(cpu) / 1e6, wait: Number(wait) / 1e6 }
}

/**
 * Parses `/proc/stat`, for the cores that are `allowed`. Load on any other core cannot hold the tests up. A container
 * that renumbers its cores lists only its own, and then all of them are counted.
 */
export function machineTimes(text: string | undefined, allowed?: number[]): MachineTimes | undefined {
  if (!text) return undefined
  const [total, ...cores] = text.match(/^cpu\d* .*/gm) ?? []
  const isSubset = allowed && allowed.length < cores.length
  const lines = isSubset ? cores.filter((line) => allowed.includes(Number.parseInt(line.slice(3)))) : [total ?? '']
  const times = { busy: 0, idle: 0, steal: 0 }
  for (const line of lines) {
    const fields = line.split(/\s+/, 9).map((ticks) => TICK * Number(ticks))
    const [, user = 0, nice = 0, system = 0, idle = 0, io = 0, irq = 0, softIrq = 0, steal = 0] = fields
    times.busy += user + nice + system + irq + softIrq + steal
    times.idle += idle + io
    times.steal += steal
  }
  return times
}

/** From a process's `stat` file: its CPU time, and that of the children that it has waited for. */
export function processTimes(text: string | undefined): { own: number; reaped: number } | undefined {
  if (!text) return undefined
  const [user, system, childUser, childSystem] = statFields(text).slice(12, 16).map(Number)
  return { own: TICK * (user! + system!), reaped: TICK * (childUser! + childSystem!) }
}

/** From `/proc/loadavg`: the id of the thread or process that was started last. */
export function newestId(text: string | undefined): number {
  return Number(text?.split(' ')[4]) || 0
}

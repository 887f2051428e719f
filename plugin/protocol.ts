// The types that cross from the test worker to the host. All times are in ms.

/** A stretch of time: `wall = compile + run`. */
export interface Split {
  wall: number
  compile: number
  run: number
}

export interface WaitedSplit extends Split {
  /**
   * The part of `run` in which the test was ready to work and had no core, by the lenient reading. Absent where that
   * cannot be measured.
   */
  cpuWait?: number
  /** The part of `run` in which the test waited for GPU work. Absent if it used no GPU. */
  gpuWait?: number
}

export interface Budget {
  limit: number
  used: number
}

/** What `task.meta.compileClock` holds. */
export interface Timing extends WaitedSplit {
  /** Compiles that this test, suite or file started. */
  count: number
  /** Kinds may overlap in time, so they can add up to more than `compile`. */
  byKind: Record<string, { ms: number; count: number }>
  budget?: Budget
  compileBudget?: Budget
}

/** A place in the user's source. Lines and columns start at 1. */
export interface Site {
  file: string
  line: number
  column: number
}

/** `'auto'`: on software GPU drivers only. */
export type Eager = boolean | 'auto'

export interface Period {
  from: number
  to: number
}

/** The ms for which one thread ran, and waited in the run queue. */
export interface Usage extends Period {
  thread: string
  cpu: number
  wait: number
  /** The Worker or the child process that the thread belongs to. */
  helper?: string
  /**
   * Absent where the thread surely works for this test. The thread pool, for one, works for `several files`.
   * Of an `unknown` one nothing is sure, so its work is never taken for outside load.
   */
  worksFor?: 'several files' | 'unknown'
  /** The thread works for a page only while the page has asked for an action or for GPU work. */
  onRequest?: boolean
}

/** The machine's busy and idle ms, added up over all cores. */
export interface MachineUsage extends Period {
  busy: number
  idle: number
}

/** What the host knows of the machine. */
export interface CpuSettings {
  reader: 'linux' | 'estimate'
  /** May be a fraction, under a container's quota. */
  cores: number
  /** The numbers of the cores that the tests may run on. Absent where the system does not say. */
  allowedCores?: number[]
  /** Where a worker asks the sampler to follow its child processes. */
  requestFile?: string
  /** The threads of Vitest's process that serve every test file in a pool of threads, such as libuv's. */
  commonThreads: string[]
}

/** The host gives these to each worker under `WORKER_OPTIONS`. They travel as JSON. */
export interface WorkerSettings {
  /** 0: no limit. Absent if the user states none. */
  compileTimeout?: number
  /** 0: never. */
  blockedTimeout: number
  /** 0: never. */
  stallTimeout: number
  /** The folder that has a note for each test that has hung on a promise which nothing holds. */
  hangNotes?: string
  /** The file in which a worker in Node tells of its progress. */
  board?: string
  runBudget?: number
  compileBudget?: number
  failOnRecompile: boolean
  ignore: string[]
  keepSources: boolean
  coverage: boolean
  /** How long to run the baseline's reference workload for, if at all. */
  reference?: 'short' | 'long'
  /** Vitest's ids of the tasks whose time the baseline wants explained. The file then runs under a profiler. */
  explain?: string[]
  budgetScale: number
  enforceBudgets: boolean
  isDebugging: boolean
  /** `DEBUG=compile-clock` is set. */
  printsDebug: boolean
  /** The browser and its provider offer Chromium's trace. */
  tracesPages: boolean
  excuseCpuWait: boolean
  cpu: CpuSettings
  sources: Record<string, boolean>
  eager: Eager
  root: string
  project: string
  pool: string
  /** Tells which adapter the host has chosen. */
  vitestMajor: number
}

export const WORKER_OPTIONS = '__compileClock'

/** One span in a report. */
export interface SpanRecord {
  /** Unique within its file. */
  id: number
  parentId?: number
  kind: string
  label: string
  /** In ms from the start of the test file. */
  start: number
  end: number
  /** The span's share of the compile time: spans that overlap split the time, and a parent leaves out its children. */
  ms: number
  /** False for a step of a compile, which adds time and no count. */
  counted: boolean
  /** `file` is relative to the project's root. */
  site?: Site
  /** The line of the test file that led to `site`, if that lies in another file. */
  testSite?: Site
  /** The hash of the source text. A step has the fingerprint of its compile. */
  fingerprint?: string
  /** The span, or the compile that it is a step of, repeats an earlier compile in the file. */
  recompile?: true
  /** Several tests were running and the one that started it is unknown. */
  shared?: true
  /** The span was still open when its file ended, and `end` is the end of the file. */
  open?: true
  /** No assertion sees the span, as for a compile that is listed under `ignore`. */
  ignored?: true
  error?: string
}

/** The spans of one kind and label that the cap on detail left out. */
export interface OmittedSpans {
  kind: string
  /** Absent in the group that takes the rest, once there are too many labels. */
  label?: string
  recompile?: true
  ignored?: true
  /** Under a baseline, each site has a group of its own. */
  site?: Site
  spans: number
  count: number
  ms: number
}

/** What a task itself compiled, as the baseline counts it. Of several attempts it has the highest figures. */
export interface Tally {
  compiles: number
  recompiles: number
  ms: number
  /** The part of `ms` that only V8's trace of a Worker or a page shows. */
  tracedMs?: number
}

/** What the reference workload says of the machine. */
export interface Reference {
  /** The ms that one round takes with a core to itself. */
  ms: number
  /** How many times longer a round took in fact. Only the long workload can tell. */
  load?: number
}

/** What the baseline judges of one run of a file. */
export interface Measured {
  reference: Reference
  /** What else the times depend on: the GPUs, and coverage. */
  conditions: string[]
  /** The tally of the file's import, of its suites' hooks, and of tests that skipped themselves. */
  outsideTests: Tally
  /**
   * The tests that passed, in the order in which they ran. `ms` is by the lenient reading, and the strict one adds
   * `unexcused`.
   */
  tests: { name: string; ms: number; unexcused?: number; gpuWait?: number; tally: Tally }[]
  /** What the tests that failed had compiled by then. */
  failed?: { name: string; tally: Tally }[]
  /** The run time of the file's hooks and of the tests that passed. Older blobs lack this and the members below. */
  runMs?: number
  unexcused?: number
  suites?: { name: string; ms: number; unexcused?: number }[]
  labels?: LabelTally[]
  missesWaits?: boolean
}

/** The compiles of one label and site, in one test or else outside the tests. */
export interface LabelTally extends Tally {
  label: string
  site?: Site
  test?: string
}

export type Cause = 'busy' | 'idle' | 'waiting for the GPU'

/** Where a task's run time went. */
export interface Explanation {
  /** The largest part. Absent where the thread's CPU time is not known. */
  cause?: Cause
  /** The hottest functions, if the task was busy. */
  functions?: HotFunction[]
}

export interface TaskDetail {
  spans: SpanRecord[]
  omitted: OmittedSpans[]
  /** The timeout that the task would have missed without the pause. */
  savedFromTimeout?: number
  /** The task would have missed a timeout or a budget if its wait for a CPU had counted. */
  savedFromLoad?: true
  /** The task missed a timeout or a budget with its own thread mostly at work. */
  failedBusy?: true
  /** The task's slowest hook: its run time less CPU wait, and its timeout. Quick hooks are noted on their file. */
  slowestHook?: { ms: number; timeout: number }
  /** The breaches of budgets that were not enforced. */
  warnings?: string[]
  tally?: Tally
}

/**
 * Private; kept in a file's `meta` under `FILE_DETAIL`. Blob reports store it, so every later release must read
 * this version. A task's index is its depth-first position in the file, and the file's own is 0.
 */
export interface FileDetail {
  version: 1
  /** When the file started, since the Unix epoch. */
  startTime: number
  adapters: string[]
  /** When each task started, from the start of the file; null if it never ran. */
  starts: (number | null)[]
  tasks: Record<number, TaskDetail>
  /** The part of the file's time before its first hook or test. */
  loading?: WaitedSplit
  /** Under a baseline, the CPU wait that only the lenient reading excuses: by task, and that of `loading`. */
  unexcused?: Record<number | 'loading', number | undefined>
  /** Warnings that the host prints once for the whole run. */
  notices?: string[]
  /** With `keepSources`, the text of what was compiled, by fingerprint. */
  sources?: Record<string, string>
  reference?: Reference
  coverage?: boolean
  /** A debugger may have held the file at a breakpoint, so its times say nothing. */
  wasDebugged?: boolean
  /** Another file ran before this one in its worker or page, and may have filled the caches. */
  warmStart?: boolean
  /** Some thread or process worked for the file whose waits for a CPU this system does not report. */
  missesWaits?: boolean
  /** The file's further runs. The host adds them, so that a merge of shards judges what each shard judged. */
  reruns?: Measured[]
  /** In older blobs: the only further run. */
  measuredAgain?: Measured
  /** Where the run time went, by Vitest's id of the task. */
  explanations?: Record<string, Explanation>
}

export const FILE_DETAIL = '__compileClock'

/** A function that a profile found running. */
export interface HotFunction {
  name: string
  site?: Site
  /** The function's share of the time in which the thread was busy, from 0 to 1. */
  share: number
  /** For a dependency's function: the user's code that called it. */
  calledFrom?: Site
}

/** The run time by the lenient reading. */
export function lessCpuWait({ run, cpuWait = 0 }: WaitedSplit): number {
  return run - cpuWait
}

/** The wait for the GPU, less its share of the wait for a CPU. */
export function gpuWaitLessCpuWait({ run, cpuWait = 0, gpuWait = 0 }: WaitedSplit): number {
  return run && (gpuWait * (run - cpuWait)) / run
}

/** The timeout of a test or hook that is running. In `blockedTimeout` and `compileTimeout`, 0 is no limit. */
export interface LimitFacts {
  taskId: string
  subject: 'Test' | 'Hook'
  timeout: number
  blockedTimeout: number
  compileTimeout: number
}

/** A stretch of code that has no timeout. */
export interface Stall {
  /** Changes with each new phase. */
  count: number
  /** The words that go before the name of the task, as in "The import of". */
  phase: string
  taskId: string
  /** The `stallTimeout` in ms. With 0 the phase is never ended. */
  limit: number
  /** How old the phase was when the worker last began to look where it is, and the lines that say so once it has. */
  lookedAt?: number
  where?: string[]
}

export interface UnsentLog {
  type: 'stdout' | 'stderr'
  content: string
}

/** What a worker or page is doing. */
export interface ProgressState {
  /** Changes with each message. */
  count: number
  stall?: Stall
  limit?: LimitFacts & { left: number }
  /** The child process on which the thread is about to block. `position` is in the code as it ran. */
  child?: { command: string; position: Site | undefined; isCompiling: boolean; logs: UnsentLog[] }
  /** The worker's inspector is open, so a debugger may be holding it. */
  mayBeDebugged?: boolean
  /** A test has listened for SIGUSR1, so that signal no longer opens the inspector, and may kill the process. */
  hasLostSignal?: boolean
}

export interface TaskOutcome {
  id: string
  result: object
  timing?: Timing
}

export interface ProgressMessage extends ProgressState {
  /** Sent as a file starts. `later` has the files that its worker is to run next. */
  file?: { id: string; later: string[]; pid?: number; threadId?: number; systemThread?: string }
  /** The tasks that have ended since the last message. */
  outcomes: TaskOutcome[]
  /** Vitest has sent the outcomes of all earlier messages. */
  isReset: boolean
}

/** What a heap snapshot shows of a test that is waiting. */
export interface Awaits {
  /** The async functions that are suspended, innermost first. Only those of the user's have a position. */
  frames: { name: string; script: string; position?: { line: number; column: number } }[]
  runnerScript: string
  isResolveHeld: boolean
  wakers: number[]
  hasThreadPoolWork: boolean
}

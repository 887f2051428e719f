// All that the plugin patches or reaches into, and what happens if a part is not there.
import { PREFIX } from './check.js'
import { notify } from './notices.js'

interface Row {
  what: string
  /** What the plugin needs the part for. Set for a required part, without which tests would be judged wrongly. */
  job?: string
  /** What is lost without the part. Set for an optional part, whose absence gives one warning. */
  loss?: string
  /** The kinds of compile that go unseen if the part's hook fails. */
  sees?: readonly string[]
}

const required = (what: string, job = "pause this Vitest's timeouts"): Row => ({ what, job })
const optional = (what: string, loss: string): Row => ({ what, loss })
/**
 * A part that only some runtimes, browsers or versions have. Where it is missing no test can use it, so there is no
 * warning.
 */
const ifPresent = (what: string): Row => ({ what })
const seeing = (row: Row, ...sees: string[]): Row => ({ ...row, sees })

/**
 * The parts that are patched where tests run. The project's differential test needs a generator of programs for each
 * part, and fails for a part that has none.
 */
export const BESIDE_TESTS = {
  // Vitest's private parts
  safeTimers: required('its table of safe timers'),
  runner: required('its runner'),
  runnerStatics: required('a function of TestRunner'),
  hookCollector: required('the way in which it registers hooks'),
  taskTimer: required('the timer of tests and hooks'),
  taskClock: required('the clock that checks tests and hooks'),
  aroundTimeout: required('the timeout of aroundEach'),
  waitFor: required('the timer of vi.waitFor'),
  waitUntil: required('the timer of vi.waitUntil'),
  poll: required('the timer of expect.poll'),
  workerApi: required("the worker's own copy of its API"),
  moduleFetch: seeing(required('the call that fetches modules'), 'transform'),
  pageSession: required("the page's session"),
  timeLeft: optional("Vitest's count of the time left", 'polls and actions get less time than their test has'),
  moduleRunner: seeing(
    optional("Vitest's module runner", "a test's import() of a dependency may count as run time"),
    'import',
  ),
  pageImports: seeing(
    optional("Vitest's wrapper of a page's import()", 'its wait for modules counts as run time'),
    'import',
  ),
  commands: optional("Vitest's call of a browser command", 'actions do not pause'),
  consoleOutput: ifPresent("the streams of Vitest's console"),
  throttle: optional('The timer with which Vitest batches results', 'a busy machine is excused less'),
  vmLoaders: seeing(ifPresent('the loaders of the vm pools'), 'import'),
  snapshotPolls: ifPresent('the polls of snapshot matchers'),

  // Node
  commonJs: seeing(required("Node's loader of CommonJS", "time a dependency's load"), 'import'),
  nodeImports: seeing(ifPresent("Node's channel and hooks for import()"), 'import'),
  nodeTimers: optional("Node's lists of timers", 'a busy machine may excuse a sleep from a timeout'),
  nodeActivity: ifPresent("Node's channels for Workers, child processes and requests"),
  nodeCallbacks: ifPresent("Node's callbacks, under a budget"),
  promiseMarks: ifPresent("the ids that Node's async hooks put on promises"),
  sockets: optional("A method of Node's sockets", 'a timeout may not name a connection'),
  signals: ifPresent("Node's set-up of a signal's listener"),
  addons: seeing(ifPresent('process.dlopen'), 'webgpu'),
  blockingCalls: ifPresent('Atomics.wait, and the binding behind spawnSync'),

  // The platform
  wasm: seeing(ifPresent("WebAssembly's compiles"), 'wasm'),
  webgpu: seeing(ifPresent("WebGPU's compiles, passes, submits and waits"), 'webgpu'),
  webgl: seeing(ifPresent("WebGL's compiles, queries, draws and draw state"), 'webgl'),
  gpuReads: ifPresent('getContext, and the calls that wait for the GPU process'),
  pageActivity: ifPresent('Worker, WebSocket, EventSource, XMLHttpRequest, fetch, animation frames and postTask'),
  pageWaits: ifPresent('animations, channels, frames, locks, databases, intervals and streams, under a budget'),
  asyncWaits: ifPresent('Atomics.waitAsync and navigator.locks, under a budget'),
  clocks: ifPresent('Date, performance.now and process.hrtime, under a budget'),
  globalTimers: ifPresent('setTimeout, clearTimeout and clearInterval, where there is a DOM'),
} satisfies Record<string, Row>

const IN_VITESTS_PROCESS = {
  setupFiles: required('its list of setup files'),
  runEnd: required('the end of its run', 'check the baseline with this Vitest'),
  cancelRun: required('the call that cancels its run', 'check the baseline with this Vitest'),
  taskUpdates: required('the call that takes results', 'end a blocked test'),
  taskState: required('its map of tasks, vitest.state.idMap', 'end a blocked test'),
  pendingRequests: optional("Vite's list of pending requests", "a page's wait for a transform counts as run time"),
  reporterLines: ifPresent("the methods with which Vitest's reporters print a test or write it as JUnit"),
  globalPhases: optional("Vitest's call of a global set-up or teardown", 'stallTimeout does not end one'),
  pageLoads: optional("Vitest's list of its browser sessions", 'stallTimeout does not end a page that never loads'),
  exit: optional("Vitest's exit()", 'a run that cannot exit is ended by the plugin and not by Vitest'),
  pool: optional("Vitest's pool", 'a worker that is ended is reported as a crash too'),
  playwrightTimer: optional("Playwright's timer", 'actions do not pause'),
  userTraces: optional(
    "Playwright's start of a trace",
    'a trace of your own may not start in a file that has Wasm or a Worker',
  ),
} satisfies Record<string, Row>

/** The parts that are replaced or read for a moment only, while no code of a test's can run. */
const IN_PASSING = {
  abort: required("the call of AbortController's abort with which it aborts a test's signal"),
  vmModules: ifPresent("the vm.SourceTextModule in which a vm pool loads Vitest 4.1's runner"),
  commandPrefix: ifPresent("the prefix __vitest_ of Vitest's own browser commands"),
}

const PATCHED = { ...BESIDE_TESTS, ...IN_VITESTS_PROCESS, ...IN_PASSING }

export type Patched = keyof typeof PATCHED

export const describePart = (part: Patched): string => PATCHED[part].what
export const kindsSeenBy = (part: Patched): readonly string[] => PATCHED[part].sees ?? []

/** The error for a required part. */
export function missing(part: Patched): Error {
  const { what, job } = PATCHED[part]
  return new Error(
    `${PREFIX} Cannot ${job}: ${what} was not found. ` +
      'Update vitest-compile-clock, go back to the versions that worked, or take compileClock() out of the config.',
  )
}

/** @throws Error if the part is required. */
export function reportMissing(part: Patched): void {
  const { what, job, loss } = PATCHED[part]
  if (job) throw missing(part)
  if (loss) notify(`${what} was not found, so ${loss}. Update vitest-compile-clock.`)
}

// All that the plugin patches or reaches into, and what happens if a part is not there.
import { PREFIX } from './check.js'
import { notify } from './realm.js'

/** Without it the tests must not run, as they would be judged wrongly. */
const required = (what: string, job = "pause this Vitest's timeouts") => ({ what, job })
/** Without it something is lost, which one warning says. */
const optional = (what: string, loss: string) => ({ what, loss })
/** It differs from one runtime, browser or version to the next, and where it is missing no test can use it. */
const ifPresent = (what: string) => ({ what })

const PATCHED = {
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
  setupFiles: required('its list of setup files'),
  moduleFetch: required('the call that fetches modules'),
  pageSession: required("the page's session"),
  runEnd: required('the end of its run', 'check the baseline with this Vitest'),
  cancelRun: required('the call that cancels its run', 'check the baseline with this Vitest'),
  taskUpdates: required('the call that takes results', 'end a blocked test'),
  pool: optional("Vitest's pool", 'a worker that is ended is reported as a crash too'),
  timeLeft: optional("Vitest's count of the time left", 'polls and actions get less time than their test has'),
  moduleRunner: optional("Vitest's module runner", "a test's import() of a dependency may count as run time"),
  pageImports: optional("Vitest's wrapper of a page's import()", 'its wait for modules counts as run time'),
  commands: optional("Vitest's call of a browser command", 'actions do not pause'),
  playwrightTimer: optional("Playwright's timer", 'actions do not pause'),
  throttle: optional('The timer with which Vitest batches results', 'a busy machine is excused less'),
  pollErrors: optional("Chai's assert", "a timeout does not show a poll's last error"),
  userTraces: optional(
    "Playwright's start of a trace",
    'a trace of your own may not start in a file that has Wasm or a Worker',
  ),
  vmLoaders: ifPresent('the loaders of the vm pools'),
  snapshotPolls: ifPresent('the polls of snapshot matchers'),

  // Node
  commonJs: required("Node's loader of CommonJS", "time a dependency's load"),
  nodeTimers: optional("The `_repeat` of Node's timers", 'a busy machine may excuse a sleep'),
  nodeWaits: optional("A method of Node's streams, ports or servers", 'a busy machine may excuse a wait for one'),
  sockets: optional("A method of Node's sockets", 'a timeout may not name a connection'),
  addons: ifPresent('process.dlopen'),
  blockingCalls: ifPresent('Atomics.wait, and the binding behind spawnSync'),

  // The platform
  wasm: ifPresent("WebAssembly's compiles"),
  webgpu: ifPresent("WebGPU's compiles, passes, submits and waits"),
  webgl: ifPresent("WebGL's compiles, queries, draws and draw state"),
  gpuReads: ifPresent('getContext, and the calls that wait for the GPU process'),
  pageActivity: ifPresent('Worker, WebSocket, EventSource, XMLHttpRequest, fetch, animation frames and postTask'),
  pageWaits: ifPresent(
    'under a budget: animations, channels, shared Workers, intervals, signals and readers of streams',
  ),
  asyncWaits: ifPresent("under a budget: Atomics.waitAsync, and the bindings behind Node's file watchers"),
  clocks: ifPresent('under a budget: Date, performance.now and process.hrtime'),
  globalTimers: ifPresent('setTimeout and clearTimeout, where there is a DOM'),
} satisfies Record<string, { what: string; job?: string; loss?: string }>

export type Patched = keyof typeof PATCHED

/** The error for a required part. */
export function missing(part: Patched): Error {
  const { what, job } = PATCHED[part] as ReturnType<typeof required>
  return new Error(
    `${PREFIX} Cannot ${job}: ${what} was not found. ` +
      'Update vitest-compile-clock, go back to the versions that worked, or take compileClock() out of the config.',
  )
}

/** @throws Error if the part is required. */
export function reportMissing(part: Patched): void {
  const row = PATCHED[part]
  if ('job' in row) throw missing(part)
  if ('loss' in row) notify(`${row.what} was not found, so ${row.loss}. Update vitest-compile-clock.`)
}

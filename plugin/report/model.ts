// The model behind every report. `buildReport` gathers the timings from Vitest's tasks into a `Report`. analysis.ts
// works out what is worth pointing out, and sections.ts puts that in order as an outline. outputs/ draws the outline
// for the terminal, Markdown and HTML, and files.ts writes the files that `outputFile` asks for.
//
// A `Report` is also the JSON report, which users store. So members may be added to it, but never changed.
import { stripVTControlCharacters } from 'node:util'
import type { SerializedError, TestCase, TestModule, TestProject, TestSuite } from 'vitest/node'
import {
  type Explanation,
  FILE_DETAIL,
  type FileDetail,
  type Site,
  type TaskDetail,
  type Timing,
  type WaitedSplit,
} from '../protocol.js'
import { hasSource, isLibrary, parseStack, withPath } from '../util/call-site.js'
import { isRecord, show } from '../util/check.js'
import { errorText, relativeSite, roundMs } from '../util/format.js'
import { blobLabelOf } from '../vitest/host/reporters.js'

/** In characters. The reports only say why a test failed; Vitest prints the rest. */
const LONGEST_ERROR = 1000

export interface TaskReport extends TaskDetail {
  /**
   * The file's `id` and the task's `fullName`, with a number if an earlier task has the same name. So an id stays the
   * same when tests with other names are added.
   */
  id: string
  name: string
  /** The task's name after the names of its suites, joined by ` > `. */
  fullName: string
  state: string
  /** In ms from the start of the task's file. `start` and `timing` are absent if the task never ran. */
  start?: number
  timing?: Timing
  /** A test's own timeout, if that is not its project's. */
  timeout?: number
  /** The message of the first error of a task that failed, cut short. */
  error?: string
  /** Where that error was thrown. */
  errorSite?: Site
}

export interface FileReport extends TaskDetail {
  /** `file`, after `|project|` if there is one. */
  id: string
  /** Relative to its project's root. */
  file: string
  project: string
  state: string
  /** In ms since the Unix epoch. Absent if the file's worker died; then `timing` adds up the tests that had ended. */
  startTime?: number
  timing: Timing
  /** The part of `timing` before the first hook or test, which Vitest's time for the tests leaves out. */
  loading?: WaitedSplit
  /** With `keepSources`: the source text of what the file compiled, by fingerprint. */
  sources?: Record<string, string>
  /** The timeouts of the file's project. */
  testTimeout?: number
  hookTimeout?: number
  /**
   * The message of the first error, cut short, for a file that did not load, whose hook failed, or that is over the
   * baseline.
   */
  error?: string
  errorSite?: Site
  suites: TaskReport[]
  tests: TaskReport[]
}

/** How one label's compiles have changed. */
export interface LabelChange {
  label: string
  site?: Site
  /** The recorded number of compiles. Absent if the baseline does not have it. */
  from?: number
  to: number
  recompiles: number
  ms: number
  /** The figures are those of all the labels that the baseline does not name, and `label` is the worst of them. */
  isExample?: true
}

/** A figure that is over the baseline's, or far under it. */
export interface Change extends Explanation {
  /** The id of the file or the test. */
  id: string
  what: 'compiles' | 'recompiles' | 'compile time' | 'run time' | 'GPU wait'
  from: number
  /** The figure in this run. A time is scaled to the machine that recorded the baseline. */
  to: number
  /** For counts and compile time: the compiles behind the change, the worst first. */
  labels?: LabelChange[]
  /** The time was taken on a busy machine. */
  underLoad?: true
}

export interface Comparison {
  grown: Change[]
  shrunk: Change[]
  /** The ids of the tests that the baseline does not have. */
  newTests: string[]
  notices: string[]
}

/** What the baseline did in a run. */
export interface BaselineStatus {
  outcome: 'held' | 'exceeded' | 'warned' | 'written' | 'skipped' | 'error'
  /** The outcome as a sentence. */
  text: string
  /** What to do about a breach. */
  advice?: string
  /** After an update: the limits that rose, the ids of the tests and files whose limits are gone, and any warnings. */
  loosened?: Change[]
  dropped?: string[]
  notices?: string[]
}

export interface Report {
  version: 1
  /** The sum over the files, which may have run side by side. */
  total: Timing
  adapters: string[]
  files: FileReport[]
  /** The messages of errors that belong to no test. Absent if there were none. */
  unhandledErrors?: string[]
  interrupted?: true
  /** After a check against the baseline. */
  baseline?: Comparison
  /** With the option `baseline`. */
  baselineStatus?: BaselineStatus
}

/**
 * The timing in a task's `meta`, if it has one. The shape is checked, because on a test that never ran, `compileClock`
 * is whatever the user put there.
 */
export function timingIn({ compileClock: timing }: { compileClock?: unknown }): Timing | undefined {
  return isRecord(timing) && typeof timing.wall === 'number' && isRecord(timing.byKind)
    ? (timing as unknown as Timing)
    : undefined
}

export function timingOf(task: TestModule | TestSuite | TestCase): Timing | undefined {
  return timingIn(task.meta())
}

function sum(timings: (Timing | undefined)[]): Timing {
  const total: Omit<Timing, 'byKind'> = { wall: 0, compile: 0, run: 0, count: 0 }
  const kinds = new Map<string, { ms: number; count: number }>()
  for (const timing of timings) {
    if (!timing) continue
    for (const key of ['wall', 'compile', 'run', 'count'] as const) total[key] = roundMs(total[key] + timing[key])
    for (const key of ['cpuWait', 'gpuWait'] as const) {
      if (timing[key] !== undefined) total[key] = roundMs((total[key] ?? 0) + timing[key])
    }
    for (const [kind, { ms, count }] of Object.entries(timing.byKind)) {
      const before = kinds.get(kind) ?? { ms: 0, count: 0 }
      kinds.set(kind, { ms: roundMs(before.ms + ms), count: before.count + count })
    }
  }
  return { ...total, byKind: Object.fromEntries(kinds) }
}

export const detailOf = (module: TestModule): FileDetail | undefined =>
  Reflect.get(module.meta(), FILE_DETAIL) as FileDetail | undefined

/**
 * Says why the timings cannot be read, if a merged blob comes from a release with another format. Returns undefined if
 * all can be read.
 */
export function whyUnreadable(modules: readonly TestModule[]): string | undefined {
  const module = modules.find((each) => detailOf(each) && detailOf(each)!.version !== 1)
  return (
    module &&
    `The timings of ${show(module.relativeModuleId)} have version ${show(detailOf(module)!.version)}, and this release reads ` +
      'version 1, so it wrote no report. Merge the blobs with the release of vitest-compile-clock that made them, or a later one.'
  )
}

/** Whether one of the file's tasks would have failed if CPU wait had not been excused, or if budgets were enforced. */
export function hasNearMiss(module: TestModule): boolean {
  return Object.values(detailOf(module)?.tasks ?? {}).some(({ savedFromLoad, warnings }) => savedFromLoad ?? warnings)
}

export function noticesOf(modules: readonly TestModule[]): Set<string> {
  return new Set(modules.flatMap((module) => detailOf(module)?.notices ?? []))
}

/** The second task of a name gets `#2`, or the next number that no task has in its own name. */
function nameNumberer({ children }: TestModule): (fullName: string) => string {
  const given = new Set([...children.allSuites(), ...children.allTests()].map(({ fullName }) => fullName))
  const lastNumbers = new Map<string, number>()
  return (fullName) => {
    let number = (lastNumbers.get(fullName) ?? 0) + 1
    while (number > 1 && given.has(`${fullName} #${number}`)) number++
    lastNumbers.set(fullName, number)
    return number > 1 ? `${fullName} #${number}` : fullName
  }
}

export function messageOf(error: unknown): string {
  return stripVTControlCharacters(errorText(error)).slice(0, LONGEST_ERROR)
}

const firstMessageOf = (errors: readonly object[] | undefined): string | undefined =>
  errors?.[0] && messageOf(errors[0])

/**
 * Where in the user's code an error was thrown. Vitest has parsed the stacks of tests and hooks into `stacks`, but not
 * that of a failed import. An error of Vite's transform gives its place in `id` and `loc`.
 */
function siteOf(error: SerializedError | undefined, { browser, config }: TestProject): Site | undefined {
  if (!error) return undefined
  const frames = error.stacks ?? browser?.parseErrorStacktrace(error) ?? parseStack(String(error.stack)).map(withPath)
  const inSource = { file: error.id, ...(error.loc as object) } as Site
  const frame = [inSource, ...frames].find(
    ({ file, line }) => line && typeof file === 'string' && hasSource(file) && !isLibrary(file),
  )
  return frame && relativeSite(config.root, { file: frame.file, line: frame.line, column: frame.column })
}

function fileId({ relativeModuleId: file, project }: TestModule): string {
  return project.name ? `|${project.name}| ${file}` : file
}

/** Merged blobs may hold one file several times, each under its own label. */
function fileReports(modules: readonly TestModule[]): FileReport[] {
  const copies = new Map<string, number>()
  for (const id of modules.map(fileId)) copies.set(id, (copies.get(id) ?? 0) + 1)
  return modules.map((module) => {
    const id = fileId(module)
    const label = blobLabelOf(module)
    return fileReport(module, label && copies.get(id)! > 1 ? `${id} [${label}]` : id)
  })
}

/** The index of each suite and test in the file's detail. Index 0 is the file itself. */
export function indexesOf(module: TestModule): Map<TestSuite | TestCase, number> {
  const inOrder = ({ children }: TestModule | TestSuite): (TestSuite | TestCase)[] =>
    [...children].flatMap((task) => (task.type === 'suite' ? [task, ...inOrder(task)] : [task]))
  return new Map(inOrder(module).map((task, at) => [task, at + 1]))
}

export function fileReport(module: TestModule, id = fileId(module)): FileReport {
  const detail = detailOf(module)
  const taskDetail = (index: number): TaskDetail => detail?.tasks[index] ?? { spans: [], omitted: [] }
  const suites: TaskReport[] = []
  const tests: TaskReport[] = []
  const { relativeModuleId: file, project } = module
  const uniqueName = nameNumberer(module)
  const { testTimeout, hookTimeout } = project.config

  for (const [task, index] of indexesOf(module)) {
    const { name, fullName } = task
    const state = task.type === 'test' ? task.result().state : task.state()
    const names = { id: `${id} > ${uniqueName(fullName)}`, name, fullName }
    const start = detail?.starts[index] ?? undefined
    const list = task.type === 'test' ? tests : suites
    const { timeout = testTimeout } = task.type === 'test' ? task.options : {}
    const errors = task.type === 'test' ? task.result().errors : task.errors()
    list.push({
      ...names,
      state,
      start,
      timing: timingOf(task),
      ...(timeout !== testTimeout && { timeout }),
      error: firstMessageOf(errors),
      errorSite: siteOf(errors?.[0], project),
      ...taskDetail(index),
    })
  }

  const timing = timingOf(module) ?? sum(tests.map((test) => test.timing))
  const times = { startTime: detail?.startTime, timing, loading: detail?.loading, sources: detail?.sources }
  return {
    id,
    file,
    project: project.name,
    state: module.state(),
    error: firstMessageOf(module.errors()),
    errorSite: siteOf(module.errors()[0], project),
    testTimeout,
    hookTimeout,
    ...times,
    ...taskDetail(0),
    suites,
    tests,
  }
}

/** Compares strings by code unit, so that the order is the same in every locale. */
export const compare = (a: string, b: string): number => Number(a > b) - Number(a < b)

/** Files are sorted, so that merged shards give what one run gives. */
export function buildReport(modules: readonly TestModule[]): Report {
  const files = fileReports(modules).toSorted(
    (a, b) => compare(a.file, b.file) || compare(a.project, b.project) || compare(a.id, b.id),
  )
  const adapters = [...new Set(modules.flatMap((module) => detailOf(module)?.adapters ?? []))].toSorted(compare)
  return { version: 1, total: sum(files.map(({ timing }) => timing)), adapters, files }
}

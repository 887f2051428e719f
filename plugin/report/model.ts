// The JSON report, which the summary and the trace are also drawn from. Users store it: add to it, never change it.
import type { TestCase, TestModule, TestSuite } from 'vitest/node'
import { roundMs } from '../clock/text.js'
import { FILE_DETAIL, type FileDetail, type TaskDetail, type Timing } from '../protocol.js'

export interface TaskReport extends TaskDetail {
  name: string
  /** With the names of its suites, joined by ` > `. */
  fullName: string
  state: string
  /** From the start of its file. It and `timing` are absent if the task never ran. */
  start?: number
  timing?: Timing
}

export interface FileReport extends TaskDetail {
  /** Relative to its project's root. */
  file: string
  project: string
  state: string
  /** Since the Unix epoch. Absent if the file's worker died; then `timing` adds up the tests that had ended. */
  startTime?: number
  timing: Timing
  suites: TaskReport[]
  tests: TaskReport[]
}

export interface Report {
  version: 1
  /** The sum over the files, which may have run side by side. */
  total: Timing
  adapters: string[]
  files: FileReport[]
}

export function timingOf(task: TestModule | TestSuite | TestCase): Timing | undefined {
  return (task.meta() as { compileClock?: Timing }).compileClock
}

function sum(timings: (Timing | undefined)[]): Timing {
  const total = { wall: 0, compile: 0, run: 0, count: 0 }
  const kinds = new Map<string, { ms: number; count: number }>()
  for (const timing of timings) {
    if (!timing) continue
    for (const key of ['wall', 'compile', 'run', 'count'] as const) total[key] = roundMs(total[key] + timing[key])
    for (const [kind, { ms, count }] of Object.entries(timing.byKind)) {
      const before = kinds.get(kind) ?? { ms: 0, count: 0 }
      kinds.set(kind, { ms: roundMs(before.ms + ms), count: before.count + count })
    }
  }
  return { ...total, byKind: Object.fromEntries(kinds) }
}

const detailOf = (module: TestModule): FileDetail | undefined =>
  Reflect.get(module.meta(), FILE_DETAIL) as FileDetail | undefined

function fileReport(module: TestModule): FileReport {
  const detail = detailOf(module)
  const taskDetail = (index: number): TaskDetail => detail?.tasks[index] ?? { spans: [], omitted: [] }
  const suites: TaskReport[] = []
  const tests: TaskReport[] = []
  let index = 0

  function visit({ children }: TestModule | TestSuite): void {
    for (const task of children) {
      const { name, fullName } = task
      const state = task.type === 'test' ? task.result().state : task.state()
      const report = {
        name,
        fullName,
        state,
        start: detail?.starts[++index] ?? undefined,
        timing: timingOf(task),
        ...taskDetail(index),
      }
      if (task.type === 'test') {
        tests.push(report)
      } else {
        suites.push(report)
        visit(task)
      }
    }
  }
  visit(module)

  const timing = timingOf(module) ?? sum(tests.map((test) => test.timing))
  const { relativeModuleId: file, project } = module
  return {
    file,
    project: project.name,
    state: module.state(),
    startTime: detail?.startTime,
    timing,
    ...taskDetail(0),
    suites,
    tests,
  }
}

const compare = (a: string, b: string): number => Number(a > b) - Number(a < b)

/** Files are sorted, so that merged shards give what one run gives. */
export function buildReport(modules: readonly TestModule[]): Report {
  const files = modules.map(fileReport).toSorted((a, b) => compare(a.file, b.file) || compare(a.project, b.project))
  const adapters = [...new Set(modules.flatMap((module) => detailOf(module)?.adapters ?? []))].toSorted(compare)
  return { version: 1, total: sum(files.map(({ timing }) => timing)), adapters, files }
}

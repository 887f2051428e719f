// Puts the plugin's column on the lines of Vitest's own reporters, through undocumented methods of Vitest's
// `BaseReporter` and its subclasses, such as `printTestModule`, `printTestCase` and `getModuleLog`.
import type { TestCase, TestModule, TestSpecification } from 'vitest/node'
import { type Method, Patches } from '../../util/patch.js'
import { has, type Reporter } from './reporters.js'

export interface Columns {
  /** The text of a task's column. Undefined if the task has none. */
  of(task: TestCase | TestModule): string | undefined
  width(text: string): number
  /** Joins a line and its column, which starts at cell `at`. */
  join(line: string, column: string, at: number): string
}

const MARK = '\0compile-clock\0'
/** Room for a duration such as ` 12345ms`. */
const DURATION = 8
/** Room for a file's figures, such as `(12 tests) 12345ms`. */
const FILE_FIGURES = 18

/** Calls `print`, and logs what it logged once `edit` has seen the lines. */
function editLines(reporter: Reporter, print: () => unknown, edit: (lines: unknown[]) => unknown[]): unknown {
  const calls: unknown[][] = []
  // `log` is swapped by hand and not with a patch. Vitest swaps it in the same way, and puts back a bound copy, which a
  // patch's undo would take for someone else's patch.
  const { log } = reporter
  reporter.log = (...args: unknown[]) => calls.push(args)
  try {
    return print()
  } finally {
    reporter.log = log
    edit(calls.map(([line]) => line)).forEach((line, index) =>
      (reporter.log as Method).apply(reporter, calls[index]!.length ? calls[index]!.with(0, line) : []),
    )
  }
}

/** The default and tree reporters print each file's lines as it ends, so room is left for the longest file name. */
function addToModules(reporter: Reporter, columns: Columns): void {
  const patches = new Patches()
  const nameWidth = ({ moduleId, project }: TestModule | TestSpecification): number =>
    columns.width(project.name + moduleId) - columns.width(project.config.root)
  let longestName = 0
  let at = 0
  let printing = false
  patches.method('reporterLines', reporter, 'onTestRunStart', (proceed, args) => {
    const files = args[0] as TestSpecification[]
    longestName = files.reduce((most, file) => Math.max(most, nameWidth(file)), 0)
    at = 0
    return proceed()
  })
  const mark = (line: unknown, task: TestCase | TestModule): unknown => {
    const column = printing && typeof line === 'string' && columns.of(task)
    return column ? line + MARK + column : line
  }
  patches.method('reporterLines', reporter, 'getModuleLog', (proceed, [module]) => {
    const line = proceed()
    if (printing && typeof line === 'string') {
      const untilFigures = columns.width(line.slice(0, line.lastIndexOf('(')))
      at = Math.max(at, untilFigures - nameWidth(module) + longestName + FILE_FIGURES)
    }
    return mark(line, module)
  })
  // In Vitest 5, lines for a test's suites may come before its own.
  let suiteLines: unknown[] = []
  if (has(reporter, 'printAncestorSuites')) {
    patches.method('reporterLines', reporter, 'printAncestorSuites', (proceed) =>
      editLines(reporter, proceed, (lines) => (suiteLines = lines)),
    )
  }
  patches.method('reporterLines', reporter, 'printTestCase', (proceed, [, test]) => {
    if (!columns.of(test)) return proceed()
    suiteLines = []
    return editLines(reporter, proceed, (lines) =>
      lines.map((line, index) => (index === suiteLines.length ? mark(line, test) : line)),
    )
  })
  patches.method('reporterLines', reporter, 'printTestModule', (proceed) => {
    printing = true
    return editLines(reporter, proceed, (lines) => {
      printing = false
      const parts = lines.map((line) => (typeof line === 'string' ? line.split(MARK) : []))
      at = parts.reduce((most, [line, column]) => (column ? Math.max(most, columns.width(line!)) : most), at)
      return parts.map(([line, column], index) => (column ? columns.join(line!, column, at) : lines[index]))
    })
  })
}

/** The verbose reporter prints each test as it ends, so room is left for the longest name in its file. */
function addToTests(reporter: Reporter, columns: Columns): void {
  const patches = new Patches()
  const nameWidth = ({ fullName, location }: TestCase): number =>
    columns.width(location ? `:${location.line}:${location.column}${fullName}` : fullName)
  const longestNames = new WeakMap<TestModule, number>()
  let at = 0

  function add(line: unknown, test: TestCase): unknown {
    const column = typeof line === 'string' && columns.of(test)
    const suffix = column && ((reporter.getTestCaseSuffix as Method)(test) as string)
    if (!column || typeof suffix !== 'string' || !line.endsWith(test.name + suffix)) return line
    const { module } = test
    if (!longestNames.has(module)) {
      longestNames.set(
        module,
        [...module.children.allTests()].reduce((most, other) => Math.max(most, nameWidth(other)), 0),
      )
    }
    at = Math.max(
      at,
      columns.width(line) - columns.width(suffix) - nameWidth(test) + longestNames.get(module)! + DURATION,
    )
    return columns.join(line, column, at)
  }
  patches.method('reporterLines', reporter, 'onTestCaseResult', (proceed, [test]) =>
    editLines(reporter, proceed, (lines) => lines.map((line) => add(line, test))),
  )
}

/** Adds the column to a reporter. Does nothing to one that lacks the methods of Vitest's own. */
export function addColumn(reporter: Reporter, columns: Columns): void {
  if (has(reporter, 'log', 'onTestRunStart', 'printTestModule', 'printTestCase', 'getModuleLog')) {
    addToModules(reporter, columns)
  }
  if (reporter.verbose && has(reporter, 'log', 'onTestCaseResult', 'getTestCaseSuffix')) addToTests(reporter, columns)
}

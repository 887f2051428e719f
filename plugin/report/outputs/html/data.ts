// What the HTML report's script gets: little more than it shows, so that a large suite opens quickly.
import { lessCpuWait } from '../../../protocol.js'
import { brief, plain, roundMs } from '../../../util/format.js'
import { countOmitted, shareOf, TIGHT_BUDGET } from '../../analysis.js'
import type { FileReport, Report, TaskReport } from '../../model.js'
import { adviceSentences, type Outline } from '../../sections.js'
import { isTimeout } from '../../timeout-advice.js'
import { type Cell, column, countCell, type Row, type Table, tableOf, timeCell } from '../table.js'
import { describeBudget } from '../words.js'

/** How many rows of a ranking are shown. The table of all tests has the rest. */
const MOST_RANKED = 5

export interface PageTable extends Table {
  id: string
  heading: string
  /** Sentences that go under the heading. */
  notes: string[]
  /**
   * Whether the table has only the first rows of a ranking. Such a table cannot be sorted, as any other order would
   * mislead.
   */
  isCut?: boolean
}

export interface Bar {
  name: string
  start: number
  ms: number
  /** A step is a part of a compile, which has time and no count. */
  mark?: 'failed' | 'recompile' | 'step'
}

export interface FileTimeline {
  file: string
  wall: number
  /** Each test, and each file or suite that compiled outside its tests. */
  tasks: (Bar & { isTest: boolean; compiles: Bar[]; omitted: number })[]
}

export interface PageData extends Omit<Outline, 'sections' | 'advice'> {
  title: string
  /** When the first file started, in ms since the Unix epoch. */
  startTime: number | undefined
  advice: string[]
  tables: PageTable[]
  timelines: FileTimeline[]
  timelineNotes: string[]
}

function timelineOf(file: FileReport): FileTimeline {
  const asTask = (task: TaskReport | FileReport, name: string, start: number | undefined, isTest: boolean) => {
    const compiles = task.spans.map((span) => ({
      name: brief(span.label),
      start: span.start,
      ms: roundMs(span.end - span.start),
      mark: span.recompile ? ('recompile' as const) : span.counted ? undefined : ('step' as const),
    }))
    const omitted = countOmitted(task)
    if (start === undefined || !task.timing || (!isTest && !compiles.length)) return []
    const mark = isTest && task.state === 'failed' ? ('failed' as const) : undefined
    return [{ name: brief(name), start, ms: task.timing.wall, mark, isTest, compiles, omitted }]
  }
  const tasks = [
    ...asTask(file, "The file's imports and hooks", 0, false),
    ...file.suites.flatMap((suite) => asTask(suite, `The hooks of ${suite.fullName}`, suite.start, false)),
    ...file.tests.flatMap((test) => asTask(test, test.fullName, test.start, true)),
  ]
  // The file's `wall` leaves out the time that the plugin spent explaining a timeout, but later tests start that much
  // later. So the axis runs to the end of the last bar.
  const wall = tasks
    .flatMap((task) => [task, ...task.compiles])
    .reduce((end, { start, ms }) => Math.max(end, start + ms), file.timing.wall)
  return { file: plain(file.id), wall, tasks: tasks.toSorted((a, b) => a.start - b.start) }
}

function budgetCell({ timing }: TaskReport): Cell {
  const { budget, compileBudget } = timing ?? {}
  const budgets = [budget, compileBudget].flatMap((each) => each ?? [])
  if (!budgets.length) return { text: '' }
  const value = Math.max(...budgets.map(shareOf))
  const lines = compileBudget && [`compile ${describeBudget(compileBudget)}`]
  return { text: budget ? describeBudget(budget) : '', lines, value, isBad: value > 1 }
}

function testRow(test: TaskReport, isOver: boolean, isNew: boolean): Row {
  const budget = budgetCell(test)
  const { id, state, savedFromTimeout, savedFromLoad, warnings } = test
  const timing = state === 'skipped' ? undefined : test.timing
  const work = timing && roundMs(lessCpuWait(timing))
  const marks = [
    isOver && 'over the baseline',
    (savedFromTimeout !== undefined || savedFromLoad) && 'saved',
    isNew && 'new',
    (budget.value ?? 0) > TIGHT_BUDGET && !budget.isBad && 'tight budget',
    warnings && 'warned',
    test.tally?.recompiles && 'recompiles',
  ]
  return {
    cells: [
      { text: plain(id) },
      { text: [state, ...marks].filter(Boolean).join(', '), isBad: state === 'failed' || isOver || undefined },
      countCell(timing?.count),
      timeCell(timing?.compile),
      timeCell(work),
      timeCell(timing?.gpuWait),
      timeCell(timing?.cpuWait || undefined),
      budget,
      { text: '', value: timing?.wall, bar: timing && [timing.compile, work!, timing.cpuWait ?? 0] },
    ],
  }
}

function notesOnLooks(files: FileReport[]): string[] {
  const hasTimeouts = files.some(({ tests, suites, error }) =>
    [{ error }, ...suites, ...tests].some((task) => isTimeout(task.error)),
  )
  const note =
    "After a timeout the plugin takes a moment to find where the test is. Vitest's duration of that test includes the moment. The times here do not, so a timeline has a gap there."
  return hasTimeouts ? [note] : []
}

function tableOfTests({ files, baseline }: Report): PageTable {
  const over = new Set(baseline?.grown.map(({ id }) => id))
  const newTests = new Set(baseline?.newTests)
  const rank = ({ state, timing }: TaskReport): number => (state === 'skipped' ? -1 : (timing?.wall ?? -1))
  const hasFailed = ({ id, state }: TaskReport): number => Number(state === 'failed' || over.has(id))
  const tests = files.flatMap((file) => file.tests).toSorted((a, b) => hasFailed(b) - hasFailed(a) || rank(b) - rank(a))
  const figures = ['compiles', 'compile', 'run', 'GPU wait', 'CPU wait', 'budget', 'split'].map((name) => column(name))
  return {
    id: 'tests',
    heading: 'Tests',
    notes: [
      'These times are as measured in this run, on this machine. Run leaves out the CPU wait, and includes the GPU wait.',
      ...notesOnLooks(files),
    ],
    columns: [column('test', 'name'), column('state', 'text'), ...figures],
    rows: tests.map((test) => testRow(test, over.has(test.id), newTests.has(test.id))),
  }
}

/** Drops each column whose cells are all empty, except for the first. */
function withoutEmptyColumns(table: PageTable): PageTable {
  const saysSomething = ({ text, lines, bar }: Cell): boolean => Boolean(text || lines?.length || bar)
  const kept = table.columns.map((_, at) => !at || table.rows.some(({ cells }) => saysSomething(cells[at]!)))
  return {
    ...table,
    columns: table.columns.filter((_, at) => kept[at]),
    rows: table.rows.map((row) => ({ ...row, cells: row.cells.filter((_, at) => kept[at]) })),
  }
}

export function pageDataOf(report: Report, { sections, ...outline }: Outline, title: string): PageData {
  const tables = sections.map((section): PageTable => {
    const { id, heading, legend, items, isRanking } = section
    const isCut = isRanking && items.length > MOST_RANKED
    const cut = isCut ? [`The first ${MOST_RANKED} of ${items.length}. The table of tests has them all.`] : []
    return {
      id,
      heading,
      isCut,
      notes: legend ? [legend] : cut,
      ...tableOf(section, isRanking ? MOST_RANKED : Infinity),
    }
  })
  return {
    ...outline,
    title: plain(title),
    startTime: report.files.flatMap(({ startTime }) => startTime ?? []).toSorted((a, b) => a - b)[0],
    advice: adviceSentences(outline),
    tables: [...tables, tableOfTests(report)].filter(({ rows }) => rows.length).map(withoutEmptyColumns),
    timelineNotes: notesOnLooks(report.files),
    timelines: report.files.map(timelineOf).filter(({ tasks }) => tasks.length),
  }
}

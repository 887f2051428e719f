import colors from 'tinyrainbow'
import { brief, formatMs, percent, plain, plural } from '../clock/text.js'
import { padEnd, truncate, widest } from '../clock/width.js'
import { compiled, formatBudget, formatColumn, padVisible, TIGHT_BUDGET, visibleWidth } from './column.js'
import {
  costliest,
  costsOf,
  type Group,
  hooksOf,
  inSeveralFiles,
  type NamedTask,
  recompiles,
  testsOf,
} from './findings.js'
import type { Report } from './model.js'

export interface SummaryOptions {
  top: number
  columns: number
  /** No reporter took the column, so the summary starts with the tests' rows. */
  withRows: boolean
}

const INDENT = '   '
const BAR = 16
const MOST_ROWS = 100

/** `figures`, then as much of the title's end as fits. */
function titled(rows: [figures: string, title: string][], columns: number): string[] {
  const size = rows.reduce((most, [figures]) => Math.max(most, visibleWidth(figures)), 0)
  const room = Math.max(12, columns - INDENT.length - size - 2)
  return rows.map(([figures, title]) => `${padVisible(figures, size)}  ${truncate(plain(title), room, 'end')}`)
}

function bars(tests: NamedTask[], columns: number): string[] {
  const longest = tests.reduce((most, { task }) => Math.max(most, task.timing!.wall), 0) || 1
  const rows = tests.map(({ title, task }): [string, string] => {
    const { wall, compile, run } = task.timing!
    const filled = Math.max(1, Math.round((BAR * compile) / longest))
    const rest = Math.max(0, Math.round((BAR * wall) / longest) - filled)
    const bar = colors.magenta('█'.repeat(filled)) + colors.cyan('░'.repeat(rest))
    return [
      `${padVisible(bar, BAR)} ${colors.magenta(formatMs(compile).padStart(6))} + ${colors.cyan(formatMs(run))}`,
      title,
    ]
  })
  return titled(rows, columns)
}

function groupLines(groups: Group[], columns: number, countOf: (count: number) => string): string[] {
  const rows = groups.map(({ label, count, ms, site }) => ({
    label: brief(label),
    figures: `${countOf(count)} ${formatMs(ms).padStart(7)}`,
    site: site ? plain(`${site.file}:${site.line}`) : '',
  }))
  const figuresSize = widest(rows.map(({ figures }) => figures))
  const room = Math.max(24, columns - INDENT.length - figuresSize - 4)
  const labelSize = Math.min(
    widest(rows.map(({ label }) => label)),
    Math.max(room >> 1, room - widest(rows.map(({ site }) => site))),
  )
  return rows.map(({ label, figures, site }) => {
    const place = site && `  ${colors.dim(truncate(site, room - labelSize, 'end'))}`
    return `${padEnd(truncate(label, labelSize), labelSize)}  ${colors.magenta(figures.padStart(figuresSize))}${place}`
  })
}

/** Joins items into lines that fit. */
function wrap(items: string[], columns: number): string[] {
  const room = columns - INDENT.length
  const lines: string[] = []
  for (const item of items.map((text) => truncate(text, room))) {
    if (lines.length && visibleWidth(`${lines.at(-1)}   ${item}`) <= room) lines.push(`${lines.pop()}   ${item}`)
    else lines.push(item)
  }
  return lines
}

/** Its run time leaves out the loading of the files, as Vitest's time for the tests does. */
export function formatTotal({ total: { compile, run: all, count }, files }: Report): string {
  const loading = (measure: 'run' | 'compile'): number =>
    files.reduce((sum, file) => sum + (file.loading?.[measure] ?? 0), 0)
  const run = Math.max(0, all - loading('run'))
  const figures = `${colors.magenta(formatMs(compile))} ${colors.dim(`(${percent(compile, compile + run)})`)} in ${plural(count, 'compile')}`
  const early = loading('compile') >= 1 ? colors.dim(`; ${formatMs(loading('compile'))} compiled on import`) : ''
  return `${colors.dim('Compile'.padStart(11))}  ${figures}${colors.dim(',')} run ${colors.cyan(formatMs(run))}${early}`
}

export function formatSummary(report: Report, { top, columns, withRows }: SummaryOptions): string[] {
  const tests = testsOf(report)
  const budgeted = tests.filter(({ task }) => task.timing?.budget && task.state !== 'failed')

  const lines: string[] = []
  function section<T>(heading: string, items: T[], format: (shown: T[]) => string[], most = top): void {
    if (!items.length || !most) return
    const cut = items.length > most ? colors.dim(` (${most} of ${items.length})`) : ''
    lines.push(` ${colors.bold(heading)}${cut}`, ...format(items.slice(0, most)).map((line) => INDENT + line))
  }
  const rows = (figures: (task: NamedTask['task']) => string) => (shown: NamedTask[]) =>
    titled(
      shown.map(({ task, title }) => [figures(task), title]),
      columns,
    )
  const times = (count: number): string => (count ? `${count}×` : 'step')
  const usedShare = ({ task }: NamedTask): number =>
    task.timing!.budget!.used / (task.timing!.budget!.limit || Number.MIN_VALUE)

  const costs = costsOf(report)
  const repeated = recompiles(costs)
  const kinds = Object.entries(report.total.byKind).toSorted(([, a], [, b]) => b.ms - a.ms)
  const totals = kinds.map(([kind, { ms, count }]) => `${brief(kind)} ${formatMs(ms)} (${count})`)
  const slowest = tests
    .filter(({ task }) => task.timing && compiled(task.timing))
    .toSorted((a, b) => b.task.timing!.compile - a.task.timing!.compile)
  const saved = [...tests, ...hooksOf(report)].filter(({ task }) => task.savedFromTimeout !== undefined)
  const tight = budgeted
    .filter((test) => usedShare(test) > TIGHT_BUDGET)
    .toSorted((a, b) => usedShare(b) - usedShare(a))

  const withColumn = withRows ? tests.filter(({ task }) => formatColumn(task.timing)) : []
  section(
    'Compile and run time',
    withColumn,
    rows(({ timing }) => formatColumn(timing)!),
    MOST_ROWS,
  )
  section(
    'Compile time by kind',
    [...totals, ...report.adapters.map((name) => `GPU: ${plain(name)}`)],
    (items) => wrap(items, columns),
    Infinity,
  )
  section('Tests by compile time: █ compile + ░ run', slowest, (shown) => bars(shown, columns))
  section('Costliest compiles', costliest(costs), (shown) => groupLines(shown, columns, times))
  section(`Recompiles wasted ${formatMs(repeated.reduce((sum, { ms }) => sum + ms, 0))}`, repeated, (shown) =>
    groupLines(shown, columns, times),
  )
  section('Compiled in several files', inSeveralFiles(costs), (shown) =>
    groupLines(shown, columns, (count) => `${count} files`),
  )
  section(
    'Saved from a timeout',
    saved,
    rows(({ savedFromTimeout }) => `timeout ${savedFromTimeout}ms`),
  )
  section(
    'Budgets over 80% used',
    tight,
    rows(({ timing }) => formatBudget(timing!.budget!)),
  )

  const omitted = report.files.flatMap((file) => [file, ...file.suites, ...file.tests]).flatMap((task) => task.omitted)
  if (omitted.length) {
    lines.push(
      colors.dim(
        ` ${plural(
          omitted.reduce((sum, { spans }) => sum + spans, 0),
          'span',
        )} omitted from the detail; the totals include them.`,
      ),
    )
  }
  return [...lines, ...(lines.length ? [''] : []), formatTotal(report), '']
}

import colors from 'tinyrainbow'
import type { Eager } from '../../protocol.js'
import { brief, formatLine, formatMs, percent, plain, plural } from '../../text/format.js'
import { padEnd, truncate, truncatePath, truncateTitle, widest, width } from '../../text/width.js'
import { type Findings, type Group, type TimedTask, workOf } from '../analysis.js'
import { formatBudget, formatColumn } from './column.js'
import { describeOverload, describeTimeout, describeUnseen } from './words.js'

export interface SummaryOptions {
  top: number
  columns: number
  eager: Eager
  /** No reporter took the column, so the summary starts with the tests' rows. */
  withRows: boolean
}

const INDENT = '   '
const BAR = 16
const MOST_ROWS = 100
/** With less room than this, a title gets a line of its own. */
const NARROWEST_TITLE = 30

/** `figures`, then as much of the title as fits. */
function titled(rows: [figures: string, title: string][], columns: number): string[] {
  const size = rows.reduce((most, [figures]) => Math.max(most, width(figures)), 0)
  const room = columns - INDENT.length - size - 2
  if (room < NARROWEST_TITLE) {
    return rows.flatMap(([figures, title]) => [truncateTitle(plain(title), columns - INDENT.length), `  ${figures}`])
  }
  return rows.map(([figures, title]) => `${padEnd(figures, size)}  ${truncateTitle(plain(title), room)}`)
}

function bars(tests: TimedTask[], columns: number): string[] {
  const longest = tests.reduce((most, { timing }) => Math.max(most, timing.wall), 0) || 1
  const rows = tests.map(({ title, timing }): [string, string] => {
    const { wall, compile, run } = timing
    const filled = Math.max(1, Math.round((BAR * compile) / longest))
    const rest = Math.max(0, Math.round((BAR * wall) / longest) - filled)
    const bar = colors.magenta('█'.repeat(filled)) + colors.cyan('░'.repeat(rest))
    return [
      `${padEnd(bar, BAR)} ${colors.magenta(formatMs(compile).padStart(6))} + ${colors.cyan(formatMs(run))}`,
      title,
    ]
  })
  return titled(rows, columns)
}

function groupLines(groups: Group[], columns: number, countOf: (count: number) => string): string[] {
  const rows = groups.map(({ label, count, ms, site, testSite }) => ({
    label: brief(label),
    figures: `${countOf(count)} ${formatMs(ms).padStart(7)}`,
    site: formatLine(site),
    testSite: formatLine(testSite),
  }))
  const figuresSize = widest(rows.map(({ figures }) => figures))
  const room = Math.max(24, columns - INDENT.length - figuresSize - 4)
  const labelSize = Math.min(
    widest(rows.map(({ label }) => label)),
    Math.max(room >> 1, room - widest(rows.map(({ site }) => site))),
  )
  return rows.flatMap(({ label, figures, site, testSite }) => {
    const place = site && `  ${colors.dim(truncatePath(site, room - labelSize))}`
    const line = `${padEnd(truncate(label, labelSize), labelSize)}  ${colors.magenta(figures.padStart(figuresSize))}${place}`
    return testSite ? [line, colors.dim(`  from ${truncatePath(testSite, columns - INDENT.length - 7)}`)] : [line]
  })
}

/** Joins items into lines that fit. */
function wrap(items: string[], columns: number): string[] {
  const room = columns - INDENT.length
  const lines: string[] = []
  for (const item of items.map((text) => truncate(text, room, 1))) {
    if (lines.length && width(`${lines.at(-1)}   ${item}`) <= room) lines.push(`${lines.pop()}   ${item}`)
    else lines.push(item)
  }
  return lines
}

/** `withAdvice`: it stands alone, so it also says what timeout would do. */
export function formatTotal({ total, timeout }: Findings, withAdvice = false): string {
  const { compile, run, count, compiledOnImport } = total
  const advice =
    withAdvice && timeout?.ms
      ? colors.dim(
          `; testTimeout: ${timeout.ms} is enough${timeout.outliers.length ? ` for all but ${plural(timeout.outliers.length, 'test')}` : ''}`,
        )
      : ''
  const figures = `${colors.magenta(formatMs(compile))} ${colors.dim(`(${percent(compile, compile + run)})`)} in ${plural(count, 'compile')}`
  const early = compiledOnImport >= 1 ? colors.dim(`; ${formatMs(compiledOnImport)} compiled on import`) : ''
  return `${colors.dim('Compile'.padStart(11))}  ${figures}${colors.dim(',')} run ${colors.cyan(formatMs(run))}${early}${advice}`
}

export function formatSummary(findings: Findings, { top, columns, withRows, eager }: SummaryOptions): string[] {
  const lines: string[] = []
  function section<T>(heading: string, items: T[], format: (shown: T[]) => string[], most = top): void {
    if (!items.length || !most) return
    const cut = items.length > most ? colors.dim(` (${most} of ${items.length})`) : ''
    lines.push(` ${colors.bold(heading)}${cut}`, ...format(items.slice(0, most)).map((line) => INDENT + line))
  }
  const tasks = (figures: (task: TimedTask) => string) => (shown: TimedTask[]) =>
    titled(
      shown.map((task) => [figures(task), task.title]),
      columns,
    )
  const groups = (shown: Group[], countOf = (count: number): string => (count ? `${count}×` : 'step')): string[] =>
    groupLines(shown, columns, countOf)

  const kinds = findings.kinds.map(({ kind, ms, count }) => `${brief(kind)} ${formatMs(ms)} (${count})`)
  const gpus = findings.adapters.map((name) => `GPU: ${plain(name)}`)
  const wasted = findings.recompiles.reduce((sum, { ms }) => sum + ms, 0)
  const columnOf = tasks(({ timing }) => formatColumn(timing)!)
  if (withRows) section('Compile and run time', findings.notable, columnOf, MOST_ROWS)
  section('Compile time by kind', [...kinds, ...gpus], (items) => wrap(items, columns), Infinity)
  section('Tests by compile time: █ compile + ░ run', findings.byCompileTime, (shown) => bars(shown, columns))
  section('Costliest compiles', findings.costliest, groups)
  section(`Recompiles wasted ${formatMs(wasted)}`, findings.recompiles, groups)
  section('Compiled in several files', findings.inSeveralFiles, (shown) => groups(shown, (count) => `${count} files`))
  const timeoutOf = tasks(({ savedFromTimeout }) => `timeout ${savedFromTimeout}ms`)
  section('Saved from a timeout', findings.savedFromTimeout, timeoutOf)
  const waitOf = tasks(({ timing }) => `waited ${formatMs(timing.cpuWait ?? 0)} of ${formatMs(timing.run)}`)
  section('Saved from a busy machine', findings.savedFromLoad, waitOf)
  section('Budgets over 80% used', findings.tightBudgets, (shown) =>
    titled(
      shown.map(({ budget, of, title }) => [`${of === 'compile' ? 'compile ' : ''}${formatBudget(budget)}`, title]),
      columns,
    ),
  )
  section(
    'Slowest tests by run time',
    findings.slowest,
    tasks((task) => colors.cyan(formatMs(workOf(task)).padStart(6))),
  )
  if (findings.timeout && top) lines.push(INDENT + describeTimeout(findings.timeout))
  if (findings.overload) lines.push(colors.yellow(` ${describeOverload(findings.overload)}`))
  for (const unseen of findings.unseen) {
    lines.push(
      colors.yellow(` ${describeUnseen(unseen)}`),
      `${INDENT}${eager === true ? 'Warm' : 'Set `eager: true`, or warm'} them up in precompile().`,
    )
  }
  if (findings.omittedSpans) {
    lines.push(
      colors.dim(` ${plural(findings.omittedSpans, 'span')} omitted from the detail; the totals include them.`),
    )
  }
  return [...lines, ...(lines.length ? [''] : []), formatTotal(findings), '']
}

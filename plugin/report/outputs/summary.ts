// The summary that the terminal shows at the end of a run. Like markdown.ts and html/, this file draws the outline from
// sections.ts, and those two go through table.ts. verdicts.ts prints what must show even without a summary. column.ts
// and junit.ts add to the output of Vitest's own reporters, and trace.ts draws the report as a Chrome trace.
import colors from 'tinyrainbow'
import { brief, formatLine, formatMs, percent, plain, plural } from '../../util/format.js'
import { cutApart, padEnd, truncate, truncatePath, truncateTitle, widest, width } from '../../util/width.js'
import type { Findings, Group, TimedTask } from '../analysis.js'
import { type Outline, type Section, type TaskRow, USUAL_TOP } from '../sections.js'
import { formatColumn } from './column.js'

export interface SummaryOptions {
  /** Undefined if the user has not set it. */
  top: number | undefined
  columns: number
  /**
   * True if no reporter shows the split on its tests' lines. The summary then starts with a row for each notable test.
   */
  withRows: boolean
}

const INDENT = '   '
const BAR = 16
const MOST_ROWS = 100
const MOST_CALLERS = 3
/** If compiling took a smaller share of the time than this, the summary leaves out its tables. */
const REAL_SHARE = 0.1
/** With less room than this, a title gets a line of its own. */
const NARROWEST_TITLE = 30

/** Lays out each row as its figures, followed by as much of its title as fits. */
function titled(rows: [figures: string, title: string][], columns: number): string[] {
  const size = rows.reduce((most, [figures]) => Math.max(most, width(figures)), 0)
  const room = columns - INDENT.length - size - 2
  const isStacked = room < NARROWEST_TITLE
  const titles = cutApart(
    rows.map(([, title]) => plain(title)),
    isStacked ? columns - INDENT.length : room,
    truncateTitle,
  )
  return rows.flatMap(([figures], at) =>
    isStacked ? [titles[at]!, `  ${figures}`] : [`${padEnd(figures, size)}  ${titles[at]}`],
  )
}

function taskLines(tasks: TaskRow[], columns: number): string[] {
  return titled(
    tasks.map(({ text = '', title }) => [colors.cyan(text.padStart(6)), title]),
    columns,
  )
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

/**
 * The lines for groups of compiles. `said` holds the callers that the summary has already named, so that each is named
 * once.
 */
function groupLines(groups: Group[], columns: number, countOf: (count: number) => string, said: Set<string>): string[] {
  const rows = groups.map(({ label, count, ms, site, from }) => ({
    label: brief(label),
    figures: `${countOf(count)} ${formatMs(ms).padStart(7)}`,
    site: formatLine(site),
    from: from.filter((caller) => !said.has(caller) && said.add(caller)),
  }))
  const figuresSize = widest(rows.map(({ figures }) => figures))
  const room = Math.max(24, columns - INDENT.length - figuresSize - 4)
  const labelSize = Math.min(
    widest(rows.map(({ label }) => label)),
    Math.max(room >> 1, room - widest(rows.map(({ site }) => site))),
  )
  const labels = cutApart(
    rows.map(({ label }) => label),
    labelSize,
    truncate,
  )
  return rows.flatMap(({ figures, site, from }, at) => {
    const place = site && `  ${colors.dim(truncatePath(site, room - labelSize))}`
    const line = `${padEnd(labels[at]!, labelSize)}  ${colors.magenta(figures.padStart(figuresSize))}${place}`
    const callers = from
      .slice(0, MOST_CALLERS)
      .map((caller) => `  from ${truncatePath(caller, columns - INDENT.length - 7)}`)
    if (from.length > MOST_CALLERS) callers.push(`  and from ${plural(from.length - MOST_CALLERS, 'other file')}`)
    return [line, ...callers.map((caller) => colors.dim(caller))]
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

/** The closing line, and a blank one. A run in which nothing compiled has neither. */
export function formatTotal({ total }: Findings): string[] {
  const { compile, run, count, compiledOnImport } = total
  if (!count && compile < 1 && compiledOnImport < 1) return []
  const figures = `${colors.magenta(formatMs(compile))} ${colors.dim(`(${percent(compile, compile + run)})`)} in ${plural(count, 'compile')}`
  const early = compiledOnImport >= 1 ? colors.dim(`; ${formatMs(compiledOnImport)} compiled on import`) : ''
  return [
    `${colors.dim('Compile'.padStart(11))}  ${figures}${colors.dim(',')} run ${colors.cyan(formatMs(run))}${early}`,
    '',
  ]
}

function rowsOf(section: Section, most: number, columns: number, adapters: string[], said: Set<string>): string[] {
  switch (section.shape) {
    case 'kinds': {
      const kinds = section.items.map(({ kind, ms, count }) => `${brief(kind)} ${formatMs(ms)} (${count})`)
      return wrap([...kinds, ...adapters], columns)
    }
    case 'splits':
      return bars(section.items.slice(0, most), columns)
    case 'compiles': {
      const unit = section.counts === 'files' ? ' files' : '×'
      return groupLines(section.items.slice(0, most), columns, (count) => (count ? count + unit : 'step'), said)
    }
    case 'tasks':
      return taskLines(section.items.slice(0, most), columns)
    case 'changes':
      return []
  }
}

export function formatSummary(
  findings: Findings,
  outline: Outline,
  { top: given, columns, withRows }: SummaryOptions,
): string[] {
  const { compile, run } = findings.total
  const top = given ?? USUAL_TOP
  const hasTables = given !== undefined || (findings.hasCompiled && compile >= REAL_SHARE * (compile + run))
  const lines: string[] = []
  function add(heading: string, count: number, most: number, rows: string[]): void {
    if (!count || !most) return
    const cut = count > most ? colors.dim(` (${most} of ${count})`) : ''
    lines.push(` ${colors.bold(heading)}${cut}`, ...rows.map((row) => INDENT + row))
  }
  if (withRows && hasTables) {
    const rows = findings.notable
      .slice(0, MOST_ROWS)
      .map(({ timing, title }): [string, string] => [formatColumn(timing)!, title])
    add('Compile and run time', findings.notable.length, MOST_ROWS, titled(rows, columns))
  }
  const sections = outline.sections.filter(({ role, isNews }) => role === 'summary' && (hasTables || isNews))
  const mostOf = ({ shape }: Section): number => (shape === 'kinds' ? Infinity : top)
  const said = new Set<string>()
  // Sections are drawn from last to first. A caller is named only once, and the later sections, which are about where a
  // compile came from, need it most.
  const drawn = new Map(
    sections.toReversed().map((each) => [each, rowsOf(each, mostOf(each), columns, outline.adapters, said)]),
  )
  for (const section of sections) {
    const { heading, shape, items } = section
    add(
      shape === 'splits' ? `${heading}: █ compile + ░ run` : heading,
      items.length,
      mostOf(section),
      drawn.get(section)!,
    )
  }
  for (const { text, items } of top ? outline.advice : []) {
    if (!items.length) lines.push(colors.dim(` ${text}`))
    add(text, items.length, top, taskLines(items.slice(0, top), columns))
  }
  for (const { text, isWarning } of outline.notes) {
    if (isWarning || hasTables) lines.push((isWarning ? colors.yellow : colors.dim)(` ${text}`))
  }
  return [...lines, ...(lines.length ? [''] : []), ...formatTotal(findings)]
}

// A report that is short enough for a comment on a pull request.
import { brief, formatLine, formatMs, plain } from '../../text/format.js'
import { truncate, truncateTitle } from '../../text/width.js'
import { type Findings, type Group, workOf } from '../analysis.js'
import type { Change, Comparison } from '../model.js'
import {
  ACCEPT,
  describeOverload,
  describeTimeout,
  describeTotal,
  describeUnseen,
  formatCount,
  formatFigure,
} from './words.js'

const MOST_CHANGES = 15
const LONGEST_CELL = 100

/** What could start Markdown, HTML, maths or a link. */
const SPECIAL = /[\\`*_[\]<&|~$@]|:(?=\/\/)|(?<=www)\./gi

/** An escaped @ still mentions a user, so a space of no width follows it. */
function escape(text: string): string {
  return text.replace(SPECIAL, (char) => `&#${char.charCodeAt(0)};${char === '@' ? '&#8203;' : ''}`)
}

/** Users' text. */
function code(text: string): string {
  const cut = text.includes(' > ') ? truncateTitle(plain(text), LONGEST_CELL) : truncate(brief(text), LONGEST_CELL)
  return text && `<code>${escape(cut)}</code>`
}

function table<T>(heading: string, head: string[], items: T[], cellsOf: (item: T) => string[], most: number): string[] {
  if (!items.length || !most) return []
  const cut = items.length > most ? ` (${most} of ${items.length})` : ''
  const rows = [head, head.map(() => '---'), ...items.slice(0, most).map(cellsOf)]
  return [`### ${heading}${cut}`, rows.map((cells) => `| ${cells.join(' | ')} |`).join('\n')]
}

const CHANGE_HEAD = ['where', 'what', 'baseline', 'now']
function changeCells(change: Change): string[] {
  return [code(change.id), change.what, formatFigure(change, change.from), formatFigure(change, change.to)]
}

const GROUP_HEAD = ['compile', 'count', 'time', 'site', 'from']
function groupCells({ label, count, ms, site, testSite }: Group): string[] {
  return [code(label), formatCount(count), formatMs(ms), code(formatLine(site)), code(formatLine(testSite))]
}

function describeBaseline({ grown, shrunk, newTests, notices }: Comparison, top: number): string[] {
  return [
    ...table('Over the baseline', CHANGE_HEAD, grown, changeCells, MOST_CHANGES),
    grown.length ? ACCEPT : 'Nothing is over the baseline.',
    ...notices.map(escape),
    ...table('Under the baseline', CHANGE_HEAD, shrunk, changeCells, top),
    ...table('New tests, not judged', ['test'], newTests, (id) => [code(id)], top),
  ]
}

export function formatMarkdown(findings: Findings, top: number): string {
  const { baseline, overload, timeout } = findings
  function tests<T extends { title: string }>(heading: string, what: string, items: T[], cell: (item: T) => string) {
    return table(heading, ['test', what], items, (item) => [code(item.title), cell(item)], top)
  }
  const blocks = [
    '## Compile clock',
    ...(baseline ? describeBaseline(baseline, top) : []),
    describeTotal(findings),
    ...(overload ? [describeOverload(overload)] : []),
    ...findings.unseen.map(describeUnseen),
    ...tests('Broken budgets that are not enforced', 'breach', findings.warnings, ({ text }) => escape(text)),
    ...table('Recompiles', GROUP_HEAD, findings.recompiles, groupCells, top),
    ...table('Costliest compiles', GROUP_HEAD, findings.costliest, groupCells, top),
    ...tests(
      'Budgets over 80% used',
      'used',
      findings.tightBudgets,
      ({ budget, of }) => `${formatMs(budget.used)} of ${formatMs(budget.limit)} ${of} time`,
    ),
    ...tests('Saved from a timeout', 'timeout', findings.savedFromTimeout, (task) => formatMs(task.savedFromTimeout!)),
    ...tests('Slowest tests by run time', 'run time', findings.slowest, (task) => formatMs(workOf(task))),
    ...(timeout ? [describeTimeout(timeout)] : []),
  ]
  return `${blocks.join('\n\n')}\n`
}

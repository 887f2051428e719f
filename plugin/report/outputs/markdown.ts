// A report that is short enough for a comment on a pull request.
import { truncate, truncateTitle } from '../../util/width.js'
import { adviceSentences, type Outline, type Section, USUAL_TOP } from '../sections.js'
import { type Cell, type Column, tableOf } from './table.js'

/** The next three limits keep the report within the size of a comment on a pull request. */
const MOST_IN_A_VERDICT = 15
const MOST_LINES_IN_A_CELL = 5
const LONGEST_CELL = 120

/** What could start Markdown, HTML, maths or a link. */
const SPECIAL = /[\\`*_[\]<&|~$@]|:(?=\/\/)|(?<=www)\./gi

/** Escapes text for Markdown. An escaped @ would still mention a user, so a zero-width space follows it. */
function escape(text: string): string {
  return text.replace(SPECIAL, (char) => `&#${char.charCodeAt(0)};${char === '@' ? '&#8203;' : ''}`)
}

/** Shows a user's text as code, cut to `longest` cells. */
function code(text: string, longest: number): string {
  const cut = text.includes(' > ') ? truncateTitle(text, longest) : truncate(text, longest)
  return text && `<code>${escape(cut)}</code>`
}

function formatCell({ text, lines = [] }: Cell, { holds }: Column): string {
  const rest = lines.slice(0, MOST_LINES_IN_A_CELL).map((line) => code(line, 2 * LONGEST_CELL))
  if (lines.length > rest.length) rest.push(`and ${lines.length - rest.length} more`)
  return [holds === 'name' ? code(text, LONGEST_CELL) : escape(text), ...rest].filter(Boolean).join('<br>')
}

function formatSection(section: Section, top: number): string[] {
  const { id, heading, items, legend } = section
  const most = ['failed', 'over', 'loosened', 'dropped'].includes(id) ? MOST_IN_A_VERDICT : top
  if (!most) return []
  const { columns, rows } = tableOf(section, most)
  const lines = [
    columns.map(({ name }) => name),
    columns.map(({ holds }) => (holds === 'figure' ? '--:' : '---')),
    ...rows.map(({ cells }) => cells.map((cell, at) => formatCell(cell, columns[at]!))),
  ]
  return [
    `### ${heading}${items.length > most ? ` (${most} of ${items.length})` : ''}`,
    lines.map((cells) => `| ${cells.join(' | ')} |`).join('\n'),
    ...(legend ? [escape(legend)] : []),
  ]
}

export function formatMarkdown(
  { hasFailed, result, baseline, total, adapters, sections, advice, notes }: Outline,
  top = USUAL_TOP,
): string {
  const ofBaseline = baseline ? [[baseline.status, baseline.advice ?? ''].join(' ').trim(), ...baseline.notices] : []
  const blocks = [
    '## Compile clock',
    `**${hasFailed ? 'Failed' : 'Passed'}.** ${result}`,
    ...[...ofBaseline, [total, ...adapters].join(' '), ...notes.map(({ text }) => text)].map(escape),
    ...sections.flatMap((section) => formatSection(section, top)),
    ...adviceSentences({ advice }).map(escape),
  ]
  return `${blocks.join('\n\n')}\n`
}

// A section as rows and columns, for Markdown and HTML.
import { brief, formatLine, formatMs, plain } from '../../util/format.js'
import type { Group } from '../analysis.js'
import type { Change } from '../model.js'
import type { Section, TaskRow } from '../sections.js'
import { culpritsOf, describeCause, formatFigure } from './words.js'

export interface Column {
  name: string
  /** What the column's cells are. A `name` is the user's text, which Markdown shows as code. */
  holds: 'name' | 'text' | 'figure'
}

export interface Cell {
  text: string
  /** What a figure is sorted by. A row that has none comes last. */
  value?: number
  /** Further lines of the user's text. */
  lines?: string[]
  /** Source text that the reader can unfold under the cell. */
  source?: string
  /** Makes the cell a link to the rows of another table that contain `words`. */
  link?: { to: 'tests' | 'compiles'; words: string }
  isBad?: boolean
  /** Compile time, run time and CPU wait, to be drawn as a bar. */
  bar?: number[]
}

export interface Row {
  cells: Cell[]
  /** Further words by which a filter finds the row. */
  keywords?: string
}

export interface Table {
  columns: Column[]
  rows: Row[]
}

export const column = (name: string, holds: Column['holds'] = 'figure'): Column => ({ name, holds })
export const timeCell = (ms: number | undefined): Cell =>
  ms === undefined ? { text: '' } : { text: formatMs(ms), value: ms }
export const countCell = (count: number | undefined): Cell => ({ text: String(count ?? ''), value: count })

function taskRow({ title, text, value, site, isTest }: TaskRow): Row {
  const name: Cell = {
    text: plain(title),
    link: isTest ? { to: 'tests', words: plain(title) } : undefined,
    lines: site && [formatLine(site)],
  }
  if (text === undefined) return { cells: [name] }
  const [first, ...lines] = text.trim().split(/\r?\n/).map(plain)
  return { cells: [name, { text: first!, value, lines: lines.length ? lines : undefined }] }
}

function changeRow(change: Change): Row {
  const { id, what, from, to } = change
  const link = { to: what.includes('compile') ? 'compiles' : 'tests', words: plain(id) } as const
  return {
    cells: [
      { text: plain(id), link },
      { text: what },
      { text: formatFigure(change, from), value: from },
      { text: formatFigure(change, to), value: to, isBad: to > from },
      { text: describeCause(change), lines: culpritsOf(change) },
    ],
  }
}

function compileRow({ label, source, count, recompiles, ms, site, from, files }: Group, counts: string): Row {
  const wasted = counts === 'compiles' ? [countCell(recompiles)] : []
  return {
    cells: [
      { text: brief(label), source },
      // A step of a compile has time and no count.
      { text: String(count || 'step'), value: count },
      ...wasted,
      timeCell(ms),
      { text: formatLine(site) },
      { text: '', lines: from },
    ],
    keywords: [...files.map(plain), recompiles ? 'recompiles' : ''].join(' '),
  }
}

/** The first `most` items of a section, as a table. */
export function tableOf(section: Section, most: number): Table {
  switch (section.shape) {
    case 'tasks': {
      const holds = section.items[0]!.value === undefined ? 'name' : 'figure'
      const columns = [column('where', 'name'), ...(section.column ? [column(section.column, holds)] : [])]
      return { columns, rows: section.items.slice(0, most).map(taskRow) }
    }
    case 'changes':
      return {
        columns: [
          column('where', 'name'),
          column('what', 'text'),
          column('baseline'),
          column('now'),
          column('cause', 'text'),
        ],
        rows: section.items.slice(0, most).map(changeRow),
      }
    case 'compiles': {
      const counts = section.counts === 'files' ? [column('files')] : [column('count'), column('recompiles')]
      return {
        columns: [column('compile', 'name'), ...counts, column('time'), column('site', 'name'), column('from', 'name')],
        rows: section.items.slice(0, most).map((group) => compileRow(group, section.counts)),
      }
    }
    case 'splits':
      return {
        columns: [column('test', 'name'), column('compile'), column('run')],
        rows: section.items.slice(0, most).map(({ title, timing }) => ({
          cells: [{ text: plain(title) }, timeCell(timing.compile), timeCell(timing.run)],
        })),
      }
    case 'kinds':
      return {
        columns: [column('kind', 'name'), column('count'), column('time')],
        rows: section.items
          .slice(0, most)
          .map(({ kind, count, ms }) => ({ cells: [{ text: brief(kind) }, countCell(count), timeCell(ms)] })),
      }
  }
}

// The script of the HTML report, which is bundled separately and runs in the reader's browser. This file reads the
// page's JSON and lays out the page. table.ts draws the tables that sort and filter, timeline.ts draws each file's
// timeline, and dom.ts has the helpers that they share.
import { formatMs } from '../../../../util/format.js'
import type { Cell, Row } from '../../table.js'
import type { PageData, PageTable } from '../data.js'
import { type Child, drawKey, element, foldOut, withWholeSites } from './dom.js'
import { SortedTable } from './table.js'
import { drawTimeline } from './timeline.js'

const BAR_PARTS = [
  { className: 'compile', name: 'compile' },
  { className: 'run', name: 'run' },
  { className: 'wait', name: 'CPU wait' },
]

const data = JSON.parse(document.scripts[0]!.text) as PageData
const tables = new Map<string, SortedTable>()

function drawBar(times: number[], longest: number): HTMLElement {
  const parts = BAR_PARTS.map(({ className, name }, at) => {
    const part = Object.assign(element('span', className), { title: `${name} ${formatMs(times[at]!)}` })
    part.style.width = `${(100 * times[at]!) / longest}%`
    return part
  })
  return element('div', 'bars', ...parts)
}

let followed: Cell['link']

/**
 * Filters the table that `link` leads to, and clears the filter of the link before. Links are kept in the browser's
 * history, so Back takes a filter off again.
 */
function followLink(link: Cell['link']): void {
  if (followed) tables.get(followed.to)!.filterBy('')
  if (link) tables.get(link.to)!.filterBy(link.words)
  followed = link
}
addEventListener('popstate', ({ state }) => followLink((state as Cell['link'] | null) ?? undefined))

function drawText({ text, source, link }: Cell): Child[] {
  if (source) return [foldOut(text, () => [Object.assign(element('pre', '', source), { tabIndex: 0 })])]
  if (!link || !data.tables.some(({ id }) => id === link.to)) return text ? withWholeSites(text) : []
  const anchor = Object.assign(element('a', '', text), { href: `#${link.to}` })
  anchor.onclick = (event) => {
    event.preventDefault()
    history.pushState(link, '', anchor.hash)
    followLink(link)
    tables.get(link.to)!.section.scrollIntoView()
  }
  return [anchor]
}

function drawTable(table: PageTable): SortedTable {
  const withBars = table.rows.flatMap(({ cells }) => cells).filter(({ bar }) => bar)
  const longest = withBars.reduce((most, { value = 0 }) => Math.max(most, value), 0) || 1
  const drawn = new SortedTable(table, (cell) =>
    cell.bar
      ? [drawBar(cell.bar, longest)]
      : [...drawText(cell), ...(cell.lines ?? []).map((line) => element('div', 'more-text', ...withWholeSites(line)))],
  )
  if (withBars.length) drawn.section.querySelector('table')!.before(drawKey(BAR_PARTS))
  return drawn
}

function drawTimelines(): SortedTable {
  const byRow = new Map(
    data.timelines.map((timeline) => {
      const row: Row = { cells: [{ text: timeline.file }, { text: formatMs(timeline.wall), value: timeline.wall }] }
      return [row, timeline]
    }),
  )
  const columns = [{ name: 'file', holds: 'name' } as const, { name: 'time', holds: 'figure' } as const]
  return new SortedTable(
    { id: 'timelines', heading: 'Timelines', notes: data.timelineNotes, columns, rows: [...byRow.keys()] },
    (cell, row) => (cell === row.cells[0] ? [foldOut(cell.text, () => drawTimeline(byRow.get(row)!))] : [cell.text]),
  )
}

function drawVerdict({ hasFailed, result, baseline }: PageData): HTMLElement {
  const ofBaseline = baseline ? [baseline.status, baseline.advice ?? '', ...baseline.notices].filter(Boolean) : []
  return element(
    'div',
    hasFailed ? 'verdict failed' : 'verdict',
    element('p', 'result', element('strong', '', hasFailed ? 'Failed. ' : 'Passed. '), result),
    ...ofBaseline.map((line) => element('p', '', line)),
  )
}

for (const table of data.tables) tables.set(table.id, drawTable(table))
if (data.timelines.length) tables.set('timelines', drawTimelines())
const sections = [...tables.values()].map(({ section }) => section)
const links = sections.map((section) =>
  Object.assign(element('a', '', section.querySelector('h2')!.textContent), { href: `#${section.id}` }),
)
document
  .querySelector('main')!
  .append(
    element('h1', '', data.title, element('span', 'quiet', ' · compile clock')),
    ...(data.startTime
      ? [
          element(
            'p',
            'quiet',
            `Run on ${new Date(data.startTime).toLocaleString(undefined, { dateStyle: 'long', timeStyle: 'long' })}`,
          ),
        ]
      : []),
    drawVerdict(data),
    ...[data.total, ...data.adapters, ...data.advice].map((line) => element('p', '', line)),
    ...data.notes.map(({ text, isWarning }) => element('p', isWarning ? 'warning' : 'quiet', text)),
    element('nav', 'tools', ...links),
    ...sections,
  )

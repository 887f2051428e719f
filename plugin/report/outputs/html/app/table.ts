// A table that sorts and filters.
import type { Cell, Column, Row } from '../../table.js'
import type { PageTable } from '../data.js'
import { type Child, element, Pages } from './dom.js'

/** A table with fewer rows gets no filter, unless links lead to it. */
const FEWEST_TO_FILTER = 6
const ALWAYS_FILTERED = new Set(['tests', 'compiles', 'timelines'])

/**
 * The text of a row that the filter searches. Figures are left out, because their digits would match a search for a
 * number in a name.
 */
function searchTextOf({ cells, keywords = '' }: Row, columns: Column[]): string {
  const worded = cells.filter((_, at) => columns[at]!.holds !== 'figure')
  return [keywords, ...worded.flatMap(({ text, lines = [], source = '' }) => [text, ...lines, source])]
    .join('\n')
    .toLowerCase()
}

/** Compares digits as numbers, so that "row 2" comes before "row 10". */
const collator = new Intl.Collator('en', { numeric: true })

export class SortedTable {
  readonly section: HTMLElement
  readonly #table: PageTable
  readonly #filter = Object.assign(element('input', ''), { type: 'search' })
  readonly #heads: HTMLElement[]
  readonly #pages: Pages<Row>
  #order: { at: number; descending: boolean } | undefined

  constructor(table: PageTable, drawCell: (cell: Cell, row: Row) => Child[]) {
    const { id, heading, notes, columns, rows } = table
    this.#table = table
    const body = element('tbody', '')
    this.#pages = new Pages(body, (row) => {
      const cells = row.cells.map((cell, at) => {
        const { holds, name } = columns[at]!
        const made = element('td', cell.isBad ? `${holds} bad` : holds, ...drawCell(cell, row))
        made.dataset.name = name
        return made
      })
      return element('tr', '', ...cells)
    })
    this.#heads = columns.map((column, at) => this.#drawHead(column, at))
    this.#filter.oninput = () => this.#show()
    const tools = element('p', 'tools', element('label', '', 'Filter ', this.#filter), this.#pages.status)
    this.section = element(
      'section',
      '',
      element('h2', '', heading),
      ...notes.map((note) => element('p', 'quiet', note)),
      ...(rows.length >= FEWEST_TO_FILTER || ALWAYS_FILTERED.has(id) ? [tools] : []),
      element('table', '', element('thead', '', element('tr', '', ...this.#heads)), body),
      this.#pages.button,
    )
    this.section.id = id
    this.#show()
  }

  filterBy(words: string): void {
    this.#filter.value = words
    this.#show()
  }

  #drawHead({ name, holds }: Column, at: number): HTMLElement {
    if (this.#table.isCut) return element('th', holds, element('div', '', name))
    const button = element('button', '', name)
    button.onclick = () => {
      this.#order = { at, descending: this.#order?.at === at ? !this.#order.descending : holds === 'figure' }
      this.#show()
    }
    return element('th', holds, button)
  }

  #sorted(rows: Row[]): Row[] {
    if (!this.#order) {
      const wanted = this.#filter.value.trim().toLowerCase()
      const isExact = ({ cells }: Row): number => Number(` > ${cells[0]!.text.toLowerCase()}`.endsWith(` > ${wanted}`))
      return wanted ? rows.toSorted((a, b) => isExact(b) - isExact(a)) : rows
    }
    const { at, descending } = this.#order
    const isFigure = this.#table.columns[at]!.holds === 'figure'
    const keyOf = ({ cells }: Row): number | string | undefined => {
      const { value, text, lines = [] } = cells[at]!
      return isFigure ? value : text || lines[0]
    }
    return rows.toSorted((first, second) => {
      const a = keyOf(first)
      const b = keyOf(second)
      if (a === undefined || b === undefined) return Number(a === undefined) - Number(b === undefined)
      return (isFigure ? Number(a) - Number(b) : collator.compare(String(a), String(b))) * (descending ? -1 : 1)
    })
  }

  #show(): void {
    const words = this.#filter.value.toLowerCase().split(/\s+/).filter(Boolean)
    const matches = (text: string): boolean => words.every((word) => text.includes(word))
    const { rows, columns } = this.#table
    this.#pages.show(
      this.#sorted(words.length ? rows.filter((row) => matches(searchTextOf(row, columns))) : rows),
      rows.length,
    )
    for (const [at, head] of this.#heads.entries()) {
      const direction = this.#order?.descending ? 'descending' : 'ascending'
      head.ariaSort = this.#order?.at === at ? direction : null
    }
  }
}

import type { PageData, TestRow } from './data.js'

/** Its source text runs in the report's page, so it may use nothing from outside. Text goes in only as text nodes. */
export function renderPage(data: PageData, ms: (time: number) => string): void {
  type Child = Node | string
  interface Column<T> {
    name: string
    cell: (row: T) => Child
    sortBy?: (row: T) => number | string
    isFigure?: boolean
  }
  const PAGE = 100
  const main = document.querySelector('main')!
  const links = element('nav', 'tools')

  function element<K extends keyof HTMLElementTagNameMap>(tag: K, className: string, ...children: Child[]) {
    const made = Object.assign(document.createElement(tag), { className })
    made.append(...children)
    return made
  }

  function segment(className: string, title: string, size: number, left?: number): HTMLElement {
    const bar = Object.assign(element('span', className), { title })
    Object.assign(bar.style, { width: `${100 * size}%` }, left === undefined ? {} : { left: `${100 * left}%` })
    return bar
  }

  /** A table that sorts and filters, and shows its rows a page at a time. */
  function addTable<T>(
    heading: string,
    rows: T[],
    columns: Column<T>[],
    textOf: (row: T) => string,
    firstSort?: Column<T>,
  ): void {
    const filter = Object.assign(element('input', ''), { type: 'search' })
    const [status, body, more] = [
      element('span', 'quiet'),
      element('tbody', ''),
      element('button', 'more', 'Show more'),
    ]
    status.role = 'status'
    let [sorted, descending, most] = [firstSort, true, PAGE]

    function draw(): void {
      const wanted = filter.value.toLowerCase()
      const shown = rows.filter((row) => textOf(row).toLowerCase().includes(wanted))
      const key = sorted?.sortBy
      if (key) shown.sort((a, b) => (Number(key(a) > key(b)) - Number(key(a) < key(b))) * (descending ? -1 : 1))
      const rowOf = (row: T): Node =>
        element('tr', '', ...columns.map(({ cell, isFigure }) => element('td', isFigure ? 'figure' : '', cell(row))))
      body.replaceChildren(...shown.slice(0, most).map(rowOf))
      status.textContent = `${Math.min(most, shown.length)} of ${shown.length}`
      more.hidden = shown.length <= most
      heads.forEach(
        (head, at) => (head.ariaSort = columns[at] === sorted ? (descending ? 'descending' : 'ascending') : null),
      )
    }

    const heads = columns.map((column) => {
      const button = element('button', '', column.name)
      button.onclick = () => {
        descending = sorted === column ? !descending : column.isFigure === true
        sorted = column
        draw()
      }
      return element('th', column.isFigure ? 'figure' : '', column.sortBy ? button : column.name)
    })
    filter.oninput = draw
    more.onclick = () => [(most += 5 * PAGE), draw()]
    const table = element('table', '', element('thead', '', element('tr', '', ...heads)), body)
    const tools = element('p', 'tools', element('label', '', 'Filter ', filter), status)
    const id = `part-${links.childElementCount}`
    main.append(Object.assign(element('section', '', element('h2', '', heading), tools, table, more), { id }))
    links.append(Object.assign(element('a', '', heading), { href: `#${id}` }))
    draw()
  }

  const text = <T>(name: string, read: (row: T) => string): Column<T> => ({ name, cell: read, sortBy: read })
  function figure<T>(name: string, read: (row: T) => number, format = ms): Column<T> {
    return { name, cell: (row) => format(read(row)), sortBy: read, isFigure: true }
  }
  /** Its content is made when it is first opened. */
  function foldOut(summary: string, content: () => Child[]): Node {
    const details = element('details', '', element('summary', '', summary))
    details.addEventListener('toggle', () => details.append(...content()), { once: true })
    return details
  }

  const key = (className: string, name: string): Node => element('span', 'key', element('span', className), name)
  main.append(
    ...data.headline.map((line) => element('p', '', line)),
    element('p', 'quiet', key('compile', 'compile'), key('run', 'run'), key('wait', 'CPU wait')),
    links,
  )

  type ChangeRow = NonNullable<PageData['changes']>[number]
  const changeColumns = ['Where', 'What', 'Baseline', 'Now'].map((name, at): Column<ChangeRow> => ({
    name,
    cell: ({ isOver, cells }) => element('span', isOver && at ? 'failed' : '', cells[at]!),
    isFigure: at > 1,
  }))
  if (data.changes?.length) addTable('Against the baseline', data.changes, changeColumns, ({ cells }) => cells.join())
  else if (data.changes) {
    main.append(element('p', '', 'Nothing has changed against the baseline.'))
  }

  const wallOf = ({ compile, work, cpuWait }: TestRow): number => compile + work + cpuWait
  const longest = data.tests.reduce((most, test) => Math.max(most, wallOf(test)), 0) || 1
  const part = (className: string, name: string, time: number): Node =>
    segment(className, `${name} ${ms(time)}`, time / longest)
  const bars: Column<TestRow> = {
    name: 'Split',
    sortBy: wallOf,
    isFigure: true,
    cell: (test) =>
      element(
        'div',
        'bars',
        part('compile', 'compile', test.compile),
        part('run', 'run', test.work),
        part('wait', 'CPU wait', test.cpuWait),
      ),
  }
  const testColumns: Column<TestRow>[] = [
    text('Test', ({ title }) => title),
    { name: 'State', sortBy: ({ state }) => state, cell: ({ state }) => element('span', `state ${state}`, state) },
    figure('Compiles', ({ count }) => count, String),
    figure('Compile', ({ compile }) => compile),
    figure('Run', ({ work }) => work),
    figure('CPU wait', ({ cpuWait }) => cpuWait),
    bars,
  ]
  addTable('Tests', data.tests, testColumns, ({ title, state }) => `${title} ${state}`, bars)

  type CompileRow = PageData['compiles'][number]
  const compileColumns: Column<CompileRow>[] = [
    {
      ...text('Compile', ({ label }) => label),
      cell: ({ label, source }) =>
        source ? foldOut(label, () => [Object.assign(element('pre', '', source), { tabIndex: 0 })]) : label,
    },
    text('Site', ({ site }) => site),
    text('From', ({ testSite }) => testSite),
    figure(
      'Count',
      ({ count }) => count,
      (count) => String(count || 'step'),
    ),
    figure('Time', (row) => row.ms),
  ]
  const searched = ({ label, site, testSite, source = '' }: CompileRow): string =>
    [label, site, testSite, source].join('\n')
  addTable('Compiles', data.compiles, compileColumns, searched, compileColumns.at(-1))

  type Timeline = PageData['timelines'][number]
  function drawTimeline({ wall, tracks }: Timeline): Child[] {
    const drawn = tracks.map(({ isTests, bars: all }) => {
      const track = element('div', 'track', element('span', 'quiet', isTests ? 'tests' : 'compiles'))
      const lane = track.appendChild(element('div', 'lane'))
      for (const { name, start, end } of all) {
        const bar = lane.appendChild(
          segment(
            isTests ? 'run' : 'compile',
            `${name}: ${ms(end - start)} from ${ms(start)}`,
            (end - start) / wall,
            start / wall,
          ),
        )
        bar.append(name)
      }
      return track
    })
    return [...drawn, element('div', 'axis quiet', element('span', '', '0ms'), element('span', '', ms(wall)))]
  }
  const timelineColumns: Column<Timeline>[] = [
    { ...text('File', ({ file }) => file), cell: (timeline) => foldOut(timeline.file, () => drawTimeline(timeline)) },
    figure('Time', ({ wall }) => wall),
  ]
  addTable('Timelines', data.timelines, timelineColumns, ({ file }) => file)
}

// What the HTML report's script gets: little more than it shows, so that a large suite opens quickly.
import { brief, formatLine, plain, roundMs } from '../../../text/format.js'
import { layOut } from '../../../toolkit/trace.js'
import type { Findings } from '../../analysis.js'
import type { Change, FileReport, Report } from '../../model.js'
import { describeTimeout, describeTotal, formatFigure } from '../words.js'

export interface TestRow {
  title: string
  state: string
  compile: number
  /** Run time less the wait for a CPU. */
  work: number
  cpuWait: number
  count: number
}

export interface Bar {
  name: string
  start: number
  end: number
}

export interface PageData {
  headline: string[]
  /** Undefined if there is no baseline. */
  changes: { isOver: boolean; cells: string[] }[] | undefined
  tests: TestRow[]
  /** The bars of each track do not overlap. */
  timelines: { file: string; wall: number; tracks: { isTests: boolean; bars: Bar[] }[] }[]
  compiles: { label: string; count: number; ms: number; site: string; testSite: string; source?: string }[]
}

function tracksOf(bars: Bar[], isTests: boolean): PageData['timelines'][number]['tracks'] {
  const { events, lanes } = layOut(
    bars.map((bar) => ({ ...bar, category: '', args: {} })),
    0,
    0,
  )
  const tracks = Array.from({ length: lanes }, () => ({ isTests, bars: [] as Bar[] }))
  for (const { tid, name, ts, dur } of events) {
    tracks[tid]!.bars.push({ name, start: ts! / 1000, end: (ts! + dur!) / 1000 })
  }
  return tracks
}

function timelineOf(file: FileReport): PageData['timelines'][number] {
  const tests = file.tests.flatMap(({ fullName, start, timing }) =>
    start === undefined || !timing ? [] : [{ name: brief(fullName), start, end: start + timing.wall }],
  )
  const spans = [file, ...file.suites, ...file.tests].flatMap((task) => task.spans)
  const compiles = spans.map(({ label, start, end }) => ({ name: brief(label), start, end }))
  return {
    file: plain(file.id),
    wall: file.timing.wall,
    tracks: [...tracksOf(tests, true), ...tracksOf(compiles, false)],
  }
}

export function pageDataOf({ files }: Report, findings: Findings): PageData {
  const { baseline, timeout, adapters } = findings
  const changeOf = (isOver: boolean) => (change: Change) => ({
    isOver,
    cells: [plain(change.id), change.what, formatFigure(change, change.from), formatFigure(change, change.to)],
  })
  return {
    headline: [
      describeTotal(findings),
      ...adapters.map((name) => `GPU: ${plain(name)}`),
      ...(timeout ? [describeTimeout(timeout)] : []),
      ...(baseline?.notices ?? []),
    ],
    changes: baseline && [
      ...baseline.grown.map(changeOf(true)),
      ...baseline.shrunk.map(changeOf(false)),
      ...baseline.newTests.map((id) => ({ isOver: false, cells: [plain(id), 'new, not judged', '', ''] })),
    ],
    tests: files
      .flatMap((file) => file.tests)
      .map(({ id, state, timing }) => {
        const { compile = 0, run = 0, cpuWait = 0, count = 0 } = timing ?? {}
        return { title: plain(id), state, compile, work: roundMs(run - cpuWait), cpuWait, count }
      }),
    timelines: files.map(timelineOf),
    compiles: findings.costliest.map(({ label, count, ms, site, testSite, source }) => ({
      label: brief(label),
      count,
      ms,
      site: formatLine(site),
      testSite: formatLine(testSite),
      source,
    })),
  }
}

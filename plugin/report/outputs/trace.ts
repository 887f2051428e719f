import { type ChromeTrace, layOut, type Slice, type TraceEvent } from '../../toolkit/trace.js'
import { formatSite, roundMs } from '../../util/format.js'
import { countOmitted } from '../analysis.js'
import type { FileReport, Report } from '../model.js'

function fileEvents(file: FileReport, pid: number, offset: number): TraceEvent[] {
  const tasks = [{ ...file, fullName: file.file, start: 0 }, ...file.tests].flatMap((task, id): Slice[] => {
    const { start, timing, fullName, state } = task
    if (start === undefined || !timing) return []
    const omittedSpans = countOmitted(task)
    const place = id ? { category: 'test', parentId: 0 } : { category: 'file' }
    const args = { state, ...timing, ...(omittedSpans && { omittedSpans }) }
    return [{ id, name: fullName, ...place, start: offset + start, end: offset + start + timing.wall, args }]
  })
  const spans = [file, ...file.suites, ...file.tests].flatMap((task) =>
    task.spans.map(({ id, parentId, kind, label, start, end, site, ...rest }): Slice => {
      const args = {
        ...rest,
        site: site && formatSite(site),
        startedBy: 'fullName' in task ? task.fullName : task.file,
      }
      return { id, parentId, name: label, category: kind, start: offset + start, end: offset + end, args }
    }),
  )

  const tests = layOut(tasks, pid, 1)
  const compiles = layOut(spans, pid, 1 + tests.lanes)
  function name(what: string, tid: number, text: string): TraceEvent {
    return { name: what, ph: 'M', pid, tid, args: { name: text } }
  }
  return [
    name('process_name', 0, file.project ? `${file.file} (${file.project})` : file.file),
    ...Array.from({ length: tests.lanes + compiles.lanes }, (_, lane) =>
      name('thread_name', lane + 1, lane < tests.lanes ? 'tests' : 'compiles'),
    ),
    ...tests.events,
    ...compiles.events,
  ]
}

/**
 * Builds a Chrome trace that shows each test file as a process. All share one time axis, which starts when the first
 * file did.
 */
export function buildTrace({ files }: Report): ChromeTrace {
  const timed = files.filter(({ startTime }) => startTime !== undefined)
  const origin = timed.reduce((first, { startTime }) => Math.min(first, startTime!), Infinity)
  return { traceEvents: timed.flatMap((file, index) => fileEvents(file, index + 1, roundMs(file.startTime! - origin))) }
}

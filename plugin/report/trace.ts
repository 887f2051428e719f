import { roundMs } from '../clock/text.js'
import { type ChromeTrace, formatSite, layOut, type Slice, type TraceEvent } from '../clock/trace.js'
import type { TaskDetail, Timing } from '../protocol.js'
import type { FileReport, Report } from './model.js'

function taskArgs(state: string, timing: Timing, { omitted }: TaskDetail): Slice['args'] {
  const omittedSpans = omitted.reduce((sum, { spans }) => sum + spans, 0)
  return { state, ...timing, ...(omittedSpans && { omittedSpans }) }
}

function fileEvents(file: FileReport, pid: number, offset: number): TraceEvent[] {
  const tasks: Slice[] = [
    {
      id: 0,
      name: file.file,
      category: 'file',
      start: offset,
      end: offset + file.timing.wall,
      args: taskArgs(file.state, file.timing, file),
    },
    ...file.tests.flatMap((test, index): Slice[] => {
      const { start, timing, fullName, state } = test
      if (start === undefined || !timing) return []
      const times = { start: offset + start, end: offset + start + timing.wall }
      return [
        { id: index + 1, parentId: 0, name: fullName, category: 'test', ...times, args: taskArgs(state, timing, test) },
      ]
    }),
  ]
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
  const name = (what: string, tid: number, text: string): TraceEvent => ({
    name: what,
    ph: 'M',
    pid,
    tid,
    args: { name: text },
  })
  return [
    name('process_name', 0, file.project ? `${file.file} (${file.project})` : file.file),
    ...Array.from({ length: tests.lanes + compiles.lanes }, (_, lane) =>
      name('thread_name', lane + 1, lane < tests.lanes ? 'tests' : 'compiles'),
    ),
    ...tests.events,
    ...compiles.events,
  ]
}

/** A process for each file, on one time axis that starts with the first. */
export function buildTrace({ files }: Report): ChromeTrace {
  const timed = files.filter(({ startTime }) => startTime !== undefined)
  const origin = timed.reduce((first, { startTime }) => Math.min(first, startTime!), Infinity)
  return { traceEvents: timed.flatMap((file, index) => fileEvents(file, index + 1, roundMs(file.startTime! - origin))) }
}

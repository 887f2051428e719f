// The lines that explain a failure. Each starts with a dash, so that no label can pass for a stack frame.
import { now } from '../clock/realm.js'
import type { LiveSpan } from '../clock/span.js'
import { brief, formatMs, plain } from '../clock/text.js'
import { seenSince } from '../clock/unseen.js'
import type { Site } from '../protocol.js'
import type { FileRun } from './file-run.js'

const MOST_LISTED = 20

export const SHARED_NOTE =
  '- Some compiles are "shared": several tests were running, or one that had timed out, and there is no telling which ' +
  'started them. A budget credits them only while they block the thread. Take `concurrent` off this test.'

function describeSpan(run: FileRun, { label, kind, owner, start, end, callSite, first }: LiveSpan): string {
  const at = (site: Site | undefined): string | undefined => site && ` at ${plain(run.formatSite(site))}`
  const notes = [brief(kind), owner?.shared && 'shared', end === undefined && 'still open'].filter(Boolean).join(', ')
  const line = `${brief(label)} (${notes}) ${formatMs((end ?? now()) - start)}${at(callSite?.site) ?? ''}`
  return first ? `${line}; first compiled${at(first.callSite?.site) ?? ' earlier in this file'}` : line
}

export function listSpans(run: FileRun, heading: string, spans: readonly LiveSpan[]): string[] {
  if (!spans.length) return []
  const lines = spans.slice(0, MOST_LISTED).map((span) => `  - ${describeSpan(run, span)}`)
  if (spans.length > MOST_LISTED) lines.push(`  - and ${spans.length - MOST_LISTED} more`)
  return [`- ${heading}:`, ...lines]
}

/** What may have compiled unseen since `time`, and what to do about it. */
export function hints({ options }: FileRun, time: number): string[] {
  const lines: string[] = []
  if (seenSince('worker', time)) {
    lines.push(
      '- A Worker was started. What compiles there is unseen and counts as run time: wrap the wait in compile() or precompile().',
    )
  }
  if (seenSince('first use', time) && !options.eager) {
    lines.push(
      '- A new pipeline, program or Wasm module may have had its first use. Drivers and V8 compile lazily then, which counts as run time: ' +
        'set `eager: true`, or warm it up in precompile().',
    )
  }
  if (seenSince('dawn under fake timers', time)) {
    lines.push(
      '- Dawn was used under fake timers, which hold back its promises: leave setImmediate out of vi.useFakeTimers({ toFake }).',
    )
  }
  if (seenSince('lavapipe busy', time)) {
    lines.push(
      '- On lavapipe a compile waits for running kernels, so one that met a busy queue counted as run time: await the queue first.',
    )
  }
  if (seenSince('dawn', time) && /threads/i.test(options.pool)) {
    lines.push(
      `- Dawn ran in the ${options.pool} pool, where a compile left pending can abort the process: set pool: 'forks'.`,
    )
  }
  return lines
}

/** An error whose stack is that of `origin`, from the first frame outside this package. */
export function errorAt(origin: Error | undefined, lines: string[]): Error {
  const error = new Error(lines.join('\n'))
  const frames = (origin?.stack ?? '').split('\n').filter((line) => /:\d+:\d+\)?$/.test(line))
  const own = /[^\s(@]*[\\/]dist[\\/](?=[^\\/]*$)/.exec(frames[0] ?? '')?.[0]
  if (frames.length) {
    error.stack = [`Error: ${error.message}`, ...frames.filter((frame) => !own || !frame.includes(own))].join('\n')
  }
  return error
}

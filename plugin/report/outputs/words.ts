// Sentences that more than one output has. They are plain text, for each output to escape.
import { formatMs, percent, plain, plural } from '../../text/format.js'
import type { Findings } from '../analysis.js'
import type { Change } from '../model.js'
import { TIMEOUT_MARGIN, type TimeoutAdvice } from '../timeout-advice.js'

export const ACCEPT = 'If that is intended, accept it with: npx vitest run --update'

export function describeTotal({ total }: Findings): string {
  return `Compile time is ${formatMs(total.compile)} in ${plural(total.count, 'compile')}, and run time is ${formatMs(total.run)}.`
}

export function describeOverload({ cpuWait, run }: NonNullable<Findings['overload']>): string {
  return `The machine was overloaded: tests waited for a CPU for ${percent(cpuWait, run)} of their run time.`
}

export function describeUnseen({ kind, count, ms }: Findings['unseen'][number]): string {
  return `Only ${formatMs(ms)} was credited to ${count} ${kind} compiles, so their time may be unseen.`
}

export function describeTimeout({ ms, outliers }: TimeoutAdvice): string {
  const enough = `testTimeout: ${ms} is enough: ${TIMEOUT_MARGIN} or more times the slowest run time`
  const named = outliers.map((test) => `${plain(test.title)} (${formatMs(test.ms)})`)
  return named.length ? `${enough}, if these get a timeout of their own: ${named.join(', ')}.` : `${enough}.`
}

export function formatFigure({ what }: Change, figure: number): string {
  return what.endsWith('time') ? formatMs(figure) : String(figure)
}

export function describeChange(change: Change): string {
  const { id, what, from, to } = change
  return `${plain(id)}: ${what} ${to > from ? 'grew' : 'fell'} from ${formatFigure(change, from)} to ${formatFigure(change, to)}`
}

/** A step of a compile has time and no count. */
export function formatCount(count: number): string {
  return count ? String(count) : 'step'
}

// Sentences that more than one output has. They are plain text, for each output to escape.
import type { Budget } from '../../protocol.js'
import { brief, formatHotFunction, formatLine, formatMs, plain } from '../../util/format.js'
import type { Change, LabelChange } from '../model.js'

export function describeBudget({ used, limit }: Budget): string {
  const number = (ms: number): number => Number(ms.toFixed(limit < 10 ? 1 : 0))
  return `${number(used)}/${number(limit)}ms`
}

export function formatFigure({ what }: Change, figure: number): string {
  return what.endsWith('compiles') ? String(figure) : formatMs(figure)
}

function describeLabel(
  { label, site, from, to, recompiles, ms, isExample }: LabelChange,
  what: Change['what'],
): string {
  const name = `${isExample ? 'other labels, such as ' : ''}${brief(label)}${site ? ` at ${formatLine(site)}` : ''}`
  if (what === 'compile time') return `${name}: ${formatMs(ms)}`
  const wasted = recompiles
    ? `, of which ${recompiles === 1 ? '1 is a recompile' : `${recompiles} are recompiles`}`
    : ''
  return `${name}: ${from === undefined ? '' : `${from} to `}${to}${wasted}`
}

/** The labels or the functions behind a change, one to a line. */
export function culpritsOf({ what, labels = [], functions = [] }: Change): string[] {
  return [...labels.map((label) => describeLabel(label, what)), ...functions.map(formatHotFunction)]
}

export function describeCause({ cause, functions }: Change): string {
  if (functions?.length) return cause ? 'mostly busy in:' : 'running:'
  return cause ? `mostly ${cause}` : ''
}

/** Describes a change in one line, followed by an indented line for each label or function behind it. */
export function describeChange(change: Change): string[] {
  const { id, what, from, to } = change
  const growth = `${what} ${to > from ? 'grew' : 'fell'} from ${formatFigure(change, from)} to ${formatFigure(change, to)}`
  const line = [`${plain(id)}: ${growth}`, describeCause(change)].filter(Boolean).join(', ')
  return [line, ...culpritsOf(change).map((culprit) => `  ${culprit}`)]
}

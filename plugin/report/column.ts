// The split at the end of a test's line.
import { stripVTControlCharacters } from 'node:util'
import colors from 'tinyrainbow'
import { formatMs, percent } from '../clock/text.js'
import { width } from '../clock/width.js'
import type { Timing } from '../protocol.js'

export const TIGHT_BUDGET = 0.8
/** Node's own Wasm and the look-up of an external module add time and no count. Below this they go unsaid. */
const BACKGROUND_NOISE = 100
const GAP = '   '
/** The width of a column that has no budget. */
const WITHOUT_BUDGET = 35
/** One very long name must not push every column out of sight. */
const FURTHEST = 150

export function compiled({ count, compile, byKind }: Timing): boolean {
  return (
    count > 0 ||
    compile >= BACKGROUND_NOISE ||
    Object.keys(byKind).some((kind) => kind !== 'wasm' && kind !== 'transform')
  )
}

export function isWorthShowing(timing: Timing | undefined): timing is Timing {
  return timing !== undefined && (compiled(timing) || timing.budget !== undefined)
}

export function visibleWidth(text: string): number {
  return width(stripVTControlCharacters(text))
}

export function padVisible(text: string, size: number): string {
  return text + ' '.repeat(Math.max(0, size - visibleWidth(text)))
}

export function formatBudget({ used, limit }: NonNullable<Timing['budget']>): string {
  const number = (ms: number): number => Number(ms.toFixed(limit < 10 ? 1 : 0))
  const paint = used > limit ? colors.red : used > TIGHT_BUDGET * limit ? colors.yellow : colors.green
  return paint(`${number(used)}/${number(limit)}ms`)
}

/** Undefined if there is nothing to say. Its cells have fixed widths, so that columns line up from line to line. */
export function formatColumn(timing: Timing | undefined): string | undefined {
  if (!isWorthShowing(timing)) return undefined
  const { wall, compile, run, count, budget } = timing
  const share = colors.dim(`${percent(compile, wall)} (${count})`)
  const cells = [
    padVisible(compiled(timing) ? `${colors.dim('compile')} ${colors.magenta(formatMs(compile))} ${share}` : '', 23),
    padVisible(`${colors.dim('run')} ${colors.cyan(formatMs(run))}`, 9),
    budget ? `${colors.dim('budget')} ${formatBudget(budget)}` : '',
  ]
  return cells.join('  ').trimEnd()
}

/** Puts `column` after `line`, from cell `at` on. In a narrow terminal it moves left, or else to the next line. */
export function withColumn(line: string, column: string, at: number, columns: number): string {
  const cells = column.trimStart()
  const lined = Math.min(at, FURTHEST, columns - GAP.length - WITHOUT_BUDGET) + column.length - cells.length
  const last = columns - GAP.length - visibleWidth(cells)
  const padded = (text: string): string => padVisible(text, Math.min(lined, last)) + GAP + cells
  return visibleWidth(line) > last ? `${line}\n${padded('')}` : padded(line)
}

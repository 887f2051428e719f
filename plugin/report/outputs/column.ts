// The split at the end of a test's line.
import colors from 'tinyrainbow'
import type { Budget, Timing } from '../../protocol.js'
import { formatMs, percent } from '../../util/format.js'
import { padEnd, width } from '../../util/width.js'
import { compiled, isWorthShowing, TIGHT_BUDGET } from '../analysis.js'
import { describeBudget } from './words.js'

const GAP = '   '
/** The width of a column that has no budget. */
const WITHOUT_BUDGET = 35
/** One very long name must not push every column out of sight. */
const FURTHEST = 150

function formatBudget({ used, limit }: Budget): string {
  const paint = used > limit ? colors.red : used > TIGHT_BUDGET * limit ? colors.yellow : colors.green
  return paint(describeBudget({ used, limit }))
}

/**
 * Formats a test's split, or returns undefined if there is nothing to show. The first cells have fixed widths, so that
 * they line up from one test's line to the next.
 */
export function formatColumn(timing: Timing | undefined): string | undefined {
  if (!isWorthShowing(timing)) return undefined
  const { wall, compile, run, count, budget, compileBudget, cpuWait, gpuWait = 0 } = timing
  const share = colors.dim(`${percent(compile, wall)} (${count})`)
  const cells = [
    padEnd(compiled(timing) ? `${colors.dim('compile')} ${colors.magenta(formatMs(compile))} ${share}` : '', 23),
    padEnd(`${colors.dim('run')} ${colors.cyan(formatMs(run))}`, 9),
    budget ? `${colors.dim('budget')} ${formatBudget(budget)}` : '',
    compileBudget ? `${colors.dim('compile budget')} ${formatBudget(compileBudget)}` : '',
    gpuWait >= 1 ? `${colors.dim('gpu wait')} ${colors.cyan(formatMs(gpuWait))}` : '',
    cpuWait ? `${colors.dim('cpu wait')} ${colors.yellow(formatMs(cpuWait))}` : '',
  ]
  return cells.filter(Boolean).join('  ').trimEnd()
}

/** Puts `column` after `line`, from cell `at` on. In a narrow terminal it moves left, or else to the next line. */
export function withColumn(line: string, column: string, at: number, columns: number): string {
  const cells = column.trimStart()
  const lined = Math.min(at, FURTHEST, columns - GAP.length - WITHOUT_BUDGET) + column.length - cells.length
  const last = columns - GAP.length - width(cells)
  const padded = (text: string): string => padEnd(text, Math.min(lined, last)) + GAP + cells
  return width(line) > last ? `${line}\n${padded('')}` : padded(line)
}

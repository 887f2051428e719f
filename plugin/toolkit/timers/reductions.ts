import { Math } from '../../text/builtins.js'

const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0)
const mean = (values: readonly number[]): number => sum(values) / values.length

function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b)
  return mean(sorted.slice((sorted.length - 1) >> 1, (sorted.length >> 1) + 1))
}

/** The population's. */
function std(values: readonly number[]): number {
  const middle = mean(values)
  return Math.sqrt(mean(values.map((value) => (value - middle) ** 2)))
}

export const REDUCTIONS = {
  mean,
  median,
  min: (values: readonly number[]): number => values.reduce((a, b) => Math.min(a, b)),
  max: (values: readonly number[]): number => values.reduce((a, b) => Math.max(a, b)),
  std,
  sum,
  count: (values: readonly number[]): number => values.length,
}

export type Reduction = keyof typeof REDUCTIONS

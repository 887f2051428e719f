// What `testTimeout` a suite needs.

/** The timeout that is advised is at least this many times the slowest test's run time. */
export const TIMEOUT_MARGIN = 3
/** Tests are outliers if they took this many times as long as any other, and are this small a share of all. */
const OUTLIERS = { gap: 4, share: 0.1, most: 5 }

export interface Candidate {
  title: string
  ms: number
  /** The `testTimeout` under which it passed. */
  limit: number
}

export interface TimeoutAdvice {
  ms: number
  /** These need a timeout of their own. */
  outliers: Candidate[]
}

/** The next of 100, 200, 500, 1000 and so on that leaves a test of `ms` its margin. */
function enoughFor(ms: number): number {
  const needed = Math.max(100, TIMEOUT_MARGIN * ms)
  const decade = 10 ** Math.floor(Math.log10(needed))
  return decade * [1, 2, 5, 10].find((step) => step * decade >= needed)!
}

/** `tests` passed under the suite's timeout. Undefined if no tighter one would do. */
export function adviseTimeout(tests: Candidate[]): TimeoutAdvice | undefined {
  const slowest = tests.toSorted((a, b) => b.ms - a.ms)
  if (!slowest.length) return undefined
  let count = Math.min(OUTLIERS.most, Math.floor(OUTLIERS.share * slowest.length))
  const standsOut = ({ ms }: Candidate, next: Candidate): boolean =>
    ms >= OUTLIERS.gap * next.ms && ms > enoughFor(next.ms)
  while (count && !standsOut(slowest[count - 1]!, slowest[count]!)) count--
  const ms = enoughFor(slowest[count]!.ms)
  return tests.every(({ limit }) => ms <= limit) ? { ms, outliers: slowest.slice(0, count) } : undefined
}

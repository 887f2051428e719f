// What `testTimeout` and `hookTimeout` a suite needs.

/** The timeout that is advised is at least this many times the slowest run time. */
export const TIMEOUT_MARGIN = 3
/**
 * The slowest tasks may be told to take a timeout of their own: at most `share` of all tasks, and no more than `most`.
 * A task is singled out only if it needs more than `step` times the timeout that is enough for the rest.
 */
const OUTLIERS = { share: 0.1, most: 5, step: 2.5 }

export interface Candidate {
  title: string
  ms: number
  /** The project's timeout. Undefined if the task has a timeout of its own. */
  limit: number | undefined
}

export interface TimeoutAdvice {
  option: 'testTimeout' | 'hookTimeout'
  ms: number
  /** The tasks that need a timeout of their own, whether or not they have one. */
  outliers: Candidate[]
}

/** The next of 100, 200, 500, 1000 and so on that leaves a task its margin. */
function enoughFor({ ms }: Candidate): number {
  const needed = Math.max(100, TIMEOUT_MARGIN * ms)
  const decade = 10 ** Math.floor(Math.log10(needed))
  return decade * [1, 2, 5, 10].find((step) => step * decade >= needed)!
}

/**
 * Advises a value for `option`. Returns undefined if no task uses the project's timeout, or if the value would be
 * longer than that timeout.
 */
export function adviseTimeout(option: TimeoutAdvice['option'], tasks: Candidate[]): TimeoutAdvice | undefined {
  const slowest = tasks.toSorted((a, b) => b.ms - a.ms)
  const bound = slowest.filter(({ limit }) => limit !== undefined)
  if (!bound.length) return undefined
  const usual = enoughFor(bound[Math.min(OUTLIERS.most, Math.floor(OUTLIERS.share * bound.length))]!)
  const ms = bound.map(enoughFor).find((needed) => needed <= OUTLIERS.step * usual)!
  const outliers = slowest.filter((task) => enoughFor(task) > ms)
  return bound.every(({ limit }) => ms <= limit!) ? { option, ms, outliers } : undefined
}

/**
 * Whether an error's message is that of a timeout, in a test or a hook. The message for a blocked thread matches too.
 */
export const isTimeout = (error: string | undefined): boolean =>
  /^(?:Test|Hook|The \w+ phase of .* hook) timed out/.test(error ?? '')

// The limits that a task declares in its `meta`.
import type { WorkerSettings } from '../protocol.js'
import { BOOLEAN, check, isRecord, MS, PREFIX, type Rule, show } from '../util/check.js'
import type { Task } from '../vitest/types.js'

type Key = 'runBudget' | 'compileBudget' | 'compileTimeout' | 'blockedTimeout'

/** In ms. The default is far beyond any real compile, and still ends one that is stuck. */
const DEFAULT_COMPILE_TIMEOUT = 60_000
const KEYS: Key[] = ['runBudget', 'compileBudget', 'compileTimeout', 'blockedTimeout']
const LIMIT: Rule = { allows: (value) => value === false || MS.allows(value), wanted: `${MS.wanted}, or false` }

function lookUp(task: Task | undefined, key: Key | 'failOnRecompile'): unknown {
  if (!task) return undefined
  const value: unknown = task.meta[key]
  return value === undefined ? lookUp(task.suite, key) : value
}

/** @throws TypeError for a value that is not allowed. */
export function checkMeta(task: Task): void {
  const misplaced: unknown = task.meta.compileClock
  const fails = lookUp(task, 'failOnRecompile')
  if (fails !== undefined) check('meta.failOnRecompile', fails, BOOLEAN)
  for (const key of [...KEYS, 'failOnRecompile'] as const) {
    if (isRecord(misplaced) && key in misplaced) {
      throw new TypeError(
        `${PREFIX} meta.compileClock is where the plugin writes a test's timing, so ${key} has no effect there. ` +
          `Put it directly in meta: { meta: { ${key}: ${show(misplaced[key])} } }.`,
      )
    }
    const value = lookUp(task, key)
    if (value !== undefined && key !== 'failOnRecompile') check(`meta.${key}`, value, LIMIT)
  }
}

/** The task's own limit, or its suite's, or `fallback`. Infinity is none. */
export function limitOf(task: Task, key: Key, fallback = Infinity): number {
  const value = lookUp(task, key)
  const limit = value === false ? Infinity : MS.allows(value) ? (value as number) : fallback
  return key.endsWith('Timeout') && limit === 0 ? Infinity : limit
}

/** Whether the task has a run or compile budget, from its `meta` or from the options. */
export function hasTimeBudget(task: Task, { runBudget, compileBudget }: WorkerSettings): boolean {
  return Math.min(limitOf(task, 'runBudget', runBudget), limitOf(task, 'compileBudget', compileBudget)) < Infinity
}

export function failsOnRecompile(task: Task, settings: WorkerSettings): boolean {
  return (lookUp(task, 'failOnRecompile') ?? settings.failOnRecompile) === true
}

/** The default is never under `timeout`, so that it cannot end what stock Vitest would let finish. */
export function compileTimeoutOf(task: Task, settings: WorkerSettings, timeout = 0): number {
  const testTimeout = task.type === 'test' ? task.timeout || 0 : 0
  const byDefault = Math.max(DEFAULT_COMPILE_TIMEOUT, testTimeout, timeout)
  return limitOf(task, 'compileTimeout', settings.compileTimeout ?? byDefault)
}

// What the baseline needs of Vitest: to run a file again with no reporter told, and to fail one that has run.
import { randomUUID } from 'node:crypto'
import { rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import type { RunnerTestFile } from 'vitest'
import type { TestModule, TestSpecification, Vitest } from 'vitest/node'
import { Patches, replace, type Undo } from '../../util/patch.js'

interface Internals {
  _testRun?: object
  pool?: { runTests(specifications: TestSpecification[], invalidates: string[]): Promise<void> }
  configOverride: object
}

const internalsOf = (vitest: Vitest): Internals => vitest as unknown as Internals

/** Whether snapshots are being updated, by `--update` or by its key in watch mode. */
export function isUpdating(vitest: Vitest): boolean {
  return vitest.snapshot.options.updateSnapshot === 'all'
}

/**
 * Calls back when the tests are done and no reporter has been told, so that results and blobs can still be changed.
 * This wraps `end` of Vitest's private `_testRun`. See packages/vitest/src/node/test-run.ts in Vitest.
 */
export function beforeRunEnds(vitest: Vitest, callback: (specifications: TestSpecification[]) => Promise<void>): void {
  new Patches().method('runEnd', internalsOf(vitest)._testRun ?? {}, 'end', async function (proceed, args) {
    await callback(args[0])
    return proceed()
  })
}

/** Remembers what a map or set holds. The undo puts that back, in the same object. */
function remember(collection: Map<unknown, unknown> | Set<unknown>): Undo {
  const copyOf = (value: unknown): unknown => (Array.isArray(value) ? [...(value as unknown[])] : value)
  const entries = Array.from(collection.entries(), ([key, value]) => [key, copyOf(value)])
  return () => {
    collection.clear()
    for (const [key, value] of entries) {
      if (collection instanceof Map) collection.set(key, value)
      else collection.add(key)
    }
  }
}

/** False in a merge of blobs, which runs nothing and so has no pool. */
export const canRunAgain = (vitest: Vitest): boolean => internalsOf(vitest).pool !== undefined

/**
 * Runs a file again through Vitest's private `pool`, with no reporter told, and puts Vitest's state back afterwards.
 * Gives what `read` makes of the module as it was in that run.
 */
export async function runUnreported<T>(
  vitest: Vitest,
  specification: TestSpecification,
  read: (module: TestModule) => T,
): Promise<T | undefined> {
  const { pool, configOverride } = internalsOf(vitest)
  const { state, snapshot } = vitest
  // Vitest makes the folder only if a test attaches a file.
  const scratch = join(tmpdir(), `compile-clock-${randomUUID()}`)
  const patches = new Patches()
  try {
    for (const collection of [state.filesMap, state.idMap, state.errorsSet]) patches.add(remember(collection))
    // The numbers in `state` are Vitest's own figures, such as how many workers it has started.
    const figures = Object.entries(state).filter(([, value]) => typeof value === 'number')
    patches.add(() => Object.assign(state, Object.fromEntries(figures)))
    patches.add(replace(vitest, 'reporters', []))
    // A failure in this run must not trigger `bail`, but the user may still cancel.
    patches.method('cancelRun', vitest, 'cancelCurrentRun', (proceed, args) => args[0] === 'test-failure' || proceed())
    patches.add(replace(vitest.config, 'shard', undefined))
    patches.add(replace(snapshot, 'add', () => {}))
    patches.add(replace(configOverride, 'coverage', { ...vitest.config.coverage, enabled: false }))
    // The first run may have written inline snapshots into the file. The second reads those, and writes none.
    vitest.invalidateFile(specification.moduleId)
    patches.add(replace(vitest.config.snapshotOptions, 'updateSnapshot', 'none'))
    const { config } = specification.project
    patches.add(replace(config, 'sequence', { ...config.sequence, shuffle: false }))
    patches.add(replace(config, 'attachmentsDir', scratch))
    patches.add(replace(config.browser, 'screenshotFailures', false))
    await pool!.runTests([specification], [specification.moduleId])
    return specification.testModule && read(specification.testModule)
  } finally {
    patches.undo()
    await rm(scratch, { recursive: true, force: true })
  }
}

const NAME = 'BaselineError'

const fileOf = (module: TestModule): RunnerTestFile => Reflect.get(module, 'task') as RunnerTestFile

export function failFile(module: TestModule, message: string): void {
  const file = fileOf(module)
  const error = { name: NAME, message, stack: `${NAME}: ${message}`, stacks: [] }
  file.result = { ...file.result, state: 'fail', errors: [...(file.result?.errors ?? []), error] }
}

/** Takes back the failure that a shard has put into its blob, because the merge judges anew. */
export function clearFailure(module: TestModule): void {
  const { result, tasks } = fileOf(module)
  if (!result?.errors?.some(({ name }) => name === NAME)) return
  const errors = result.errors.filter(({ name }) => name !== NAME)
  result.errors = errors.length ? errors : undefined
  if (!errors.length && tasks.every((task) => task.result?.state !== 'fail')) result.state = 'pass'
}

/**
 * Reads Vitest's private `isCancelling`. `vitest.onCancel` will not do, as Vitest drops those listeners just after it
 * has told the reporters that a run starts.
 */
export const isInterrupted = (vitest: Vitest): boolean => Reflect.get(vitest, 'isCancelling') === true

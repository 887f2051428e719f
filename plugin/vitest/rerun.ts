// Runs a file again inside a run, in such a way that no reporter and no result is touched.
import { randomUUID } from 'node:crypto'
import { rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import type { TestModule, TestSpecification, Vitest } from 'vitest/node'
import { Patches, replace, type Undo } from '../platform/patch.js'
import { moved } from './moved.js'

interface Internals {
  _testRun?: object
  pool?: { runTests(specifications: TestSpecification[], invalidates: string[]): Promise<void> }
  configOverride: { snapshotOptions?: { updateSnapshot?: string } }
}

const internalsOf = (vitest: Vitest): Internals => vitest as unknown as Internals

/** `--update`, or the key for it in watch mode. */
export function isUpdating(vitest: Vitest): boolean {
  return (internalsOf(vitest).configOverride.snapshotOptions ?? vitest.config.snapshotOptions).updateSnapshot === 'all'
}

export const isInterrupted = (vitest: Vitest): boolean => Reflect.get(vitest, 'isCancelling') === true

/** Calls back when the tests are done and no reporter has been told, so that results and blobs can still be changed. */
export function beforeRunEnds(vitest: Vitest, callback: (specifications: TestSpecification[]) => Promise<void>): void {
  const testRun = internalsOf(vitest)._testRun
  if (!testRun || !('end' in testRun))
    throw moved('the end of its run was not found', 'check the baseline with this Vitest')
  new Patches().method(testRun, 'end', async function (original, args) {
    await callback(args[0])
    return original.apply(this, args)
  })
}

/** The undo puts back what a map or set held, in the same object. */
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

/** A merge of blobs runs nothing. */
export const canRunAgain = (vitest: Vitest): boolean => internalsOf(vitest).pool !== undefined && !isInterrupted(vitest)

/** Gives what `read` makes of the module as it was in that run. */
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
    patches.add(replace(vitest, 'reporters', []))
    // A failure here must not bail out, but the user may.
    patches.method(
      vitest,
      'cancelCurrentRun',
      (original, args) => args[0] === 'test-failure' || original.apply(vitest, args),
    )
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

import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import type { Vitest } from 'vitest/node'

/** A folder that goes when Vitest does, after `beforeRemoval`. Undefined if none can be made. */
export function makeScratchFolder(vitest: Vitest, beforeRemoval?: () => unknown): string | undefined {
  try {
    const folder = mkdtempSync(join(tmpdir(), 'compile-clock-'))
    const remove = (): void => rmSync(folder, { recursive: true, force: true })
    process.once('exit', remove)
    vitest.onClose(async () => {
      await beforeRemoval?.()
      process.off('exit', remove)
      remove()
    })
    return folder
  } catch {
    return undefined
  }
}

// A temporary file through which workers tell Vitest's process something while their event loop cannot turn.
import { randomUUID } from 'node:crypto'
import { closeSync, mkdirSync, openSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import type { Vitest } from 'vitest/node'
import { onceClosed } from './closing.js'

export interface SharedFile {
  file: number
  /** The path by which a worker opens the file. */
  path: string
}

function openIn(folder: string): SharedFile | undefined {
  const path = join(folder, `compile-clock-${randomUUID()}`)
  try {
    mkdirSync(folder, { recursive: true })
    return { file: openSync(path, 'wx+', 0o600), path }
  } catch {
    return undefined
  }
}

/**
 * Undefined if no folder can be written. With `hasProc` the file's name is removed at once, so that nothing is left
 * however the run ends.
 */
export function openSharedFile(vitest: Vitest, hasProc: boolean): SharedFile | undefined {
  const opened = openIn(tmpdir()) ?? openIn(vitest.vite.config.cacheDir)
  if (!opened) return undefined
  const { file, path } = opened
  const remove = (): void => rmSync(path, { force: true })
  if (hasProc) remove()
  else process.once('exit', remove)
  onceClosed(vitest, () => {
    process.off('exit', remove)
    closeSync(file)
    remove()
  })
  return hasProc ? { file, path: `/proc/${process.pid}/fd/${file}` } : opened
}

import type { TestProject } from 'vitest/node'
import { moved } from './moved.js'

/**
 * Vitest lists the setup files that it must evaluate afresh before a plugin can add one, and leaves ours to Node,
 * which runs it once for each worker. That is quicker, and right only where a worker runs one file.
 */
export function rerunForEachFile(project: TestProject, path: string): void {
  const { browser, isolate, pool } = project.config
  if (browser.enabled || (isolate && (pool === 'forks' || pool === 'threads'))) return
  const files = (Reflect.get(project, '_resolver') as { options?: { inlineFiles?: unknown } } | undefined)?.options
    ?.inlineFiles
  if (!Array.isArray(files)) throw moved('its list of setup files was not found')
  files.push(path)
}

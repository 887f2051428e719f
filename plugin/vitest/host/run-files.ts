// The files of a run, from Vitest's `state`, which may change in any release.
import type { Vitest } from 'vitest/node'

export const isTestFile = ({ state }: Vitest, path: string): boolean => state.getPaths().includes(path)

/** The browsers' files that are running or have yet to. */
export function countFilesLeft({ state }: Vitest): number {
  return state
    .getTestModules()
    .filter((module) => module.project.config.browser.enabled && ['queued', 'pending'].includes(module.state())).length
}

// The files of a run, from Vitest's `state`, which may change in any release.
import type { Vitest } from 'vitest/node'

export const isTestFile = ({ state }: Vitest, path: string): boolean => state.getPaths().includes(path)

/** How many of the browsers' test files are running or have yet to run. */
export function countFilesLeft({ state }: Vitest): number {
  return state
    .getTestModules()
    .filter((module) => module.project.config.browser.enabled && ['queued', 'pending'].includes(module.state())).length
}

import { createRequire } from 'node:module'
import { join } from 'node:path'
import type { TestProject, Vitest } from 'vitest/node'
import { PREFIX } from '../text/check.js'
import { VITEST_4 } from './v4/host.js'
import { VITEST_5 } from './v5/host.js'

/** What differs between Vitest versions in the host. The worker's side is a subclass of `Timeouts`. */
export interface HostAdapter {
  major: number
  versions: RegExp
  /** It must run in a test page before Vitest's own scripts. */
  pageScript?: string
  /** With no `outputFile`, its JSON and JUnit reporters write to stdout. */
  printsMachineTextByDefault?: boolean
  runsNoTests?(vitest: Vitest): boolean
  /** The project's tests are benchmarks, which repeat their work for as long as they need. */
  holdsBenchmarks?(project: TestProject): boolean
  prepareWorkers?(project: TestProject, dist: string): void
}

export function adapterFor(version: string): HostAdapter {
  const adapter = [VITEST_4, VITEST_5].find(({ versions }) => versions.test(version))
  if (adapter) return adapter
  throw new Error(
    `${PREFIX} Vitest ${version} is not supported. Install Vitest 4.1 or 5, or take compileClock() out of the config.`,
  )
}

/** Before 3.1 Vitest never calls `configureVitest`, so the plugin would silently do nothing. */
export function refuseAncientVitest(root: string): void {
  let version: string
  try {
    version = (createRequire(join(root, 'package.json'))('vitest/package.json') as { version: string }).version
  } catch {
    return
  }
  if (/^(?:[0-2]\.|3\.0\.)/.test(version)) adapterFor(version)
}

import { createRequire } from 'node:module'
import { join } from 'node:path'
import { PREFIX } from '../text/check.js'
import type { HostAdapter } from './host-types.js'
import { VITEST_4 } from './v4/host.js'
import { VITEST_5 } from './v5/host.js'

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

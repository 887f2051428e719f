import { createRequire } from 'node:module'
import { join } from 'node:path'
import { PREFIX } from '../clock/check.js'

export function checkVersion(version: string): void {
  if (/^(?:4\.[1-9]|5\.)/.test(version)) return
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
  if (/^(?:[0-2]\.|3\.0\.)/.test(version)) checkVersion(version)
}

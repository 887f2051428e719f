import { JSON } from '../../text/builtins.js'
import type { HostAdapter } from '../host-types.js'

/**
 * Vitest adds a new query to a setup file's URL for each test file, so the browser would fetch it every time. Behind a
 * `#` that query is no part of the request. A page that runs several files needs it, and is left as it is.
 */
function letBrowserCache(setupFile: string): string {
  return `{
    const config = globalThis.__vitest_browser_runner__?.config
    if (config?.isolate && config.setupFiles?.[0] === ${JSON.stringify(setupFile)}) config.setupFiles[0] += '#'
  }`
}

export const VITEST_5: HostAdapter = {
  major: 5,
  versions: /^5\./,
  letBrowserCache,
  holdsBenchmarks: ({ config }) => (config.benchmark as { enabled?: boolean } | undefined)?.enabled === true,
}

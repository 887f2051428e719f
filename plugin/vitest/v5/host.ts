import type { HostAdapter } from '../host-types.js'

export const VITEST_5: HostAdapter = {
  major: 5,
  versions: /^5\./,
  holdsBenchmarks: ({ config }) => (config.benchmark as { enabled?: boolean } | undefined)?.enabled === true,
}

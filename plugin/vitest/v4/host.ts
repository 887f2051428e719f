import { setEnvironmentData } from 'node:worker_threads'
import type { HostAdapter } from '../host-types.js'
import { PRELOADED, tapClock } from './clock-taps.js'

export const VITEST_4: HostAdapter = {
  major: 4,
  versions: /^4\.[1-9]/,
  pageScript: `(${tapClock.toString()})()`,
  printsMachineTextByDefault: true,
  // Its benchmarks have a runner of their own, with no timeouts to pause.
  runsNoTests: (vitest) => vitest.mode === 'benchmark',
  prepareWorkers({ config }, dist) {
    config.execArgv = [...config.execArgv, '--require', `${dist}preload.cjs`]
    setEnvironmentData(PRELOADED, false) // this Vitest may itself run inside a test
  },
}

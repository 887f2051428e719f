// Node runs this first in each of Vitest 4.1's workers. See clock-taps.ts.
import type { SourceTextModuleOptions } from 'node:vm'
import { getTaps, PRELOADED, tapClock } from './clock-taps.js'

// The vm pools load Vitest's runner afresh in each context, and the contexts may share one `performance`.
function tapContexts(): void {
  const vm = process.getBuiltinModule('vm')
  vm.SourceTextModule = class extends vm.SourceTextModule {
    constructor(code: string, options?: SourceTextModuleOptions) {
      if (options?.context && /@vitest[\\/+]runner/.test(options.identifier ?? '')) {
        getTaps()?.restore()
        vm.runInContext(`(${tapClock.toString()})()`, options.context)
      }
      super(code, options)
    }
  }
  process.getBuiltinModule('module').syncBuiltinESMExports()
}

const { getEnvironmentData, setEnvironmentData } = process.getBuiltinModule('worker_threads')
if (!getEnvironmentData(PRELOADED)) {
  setEnvironmentData(PRELOADED, true)
  if (process.execArgv.includes('--experimental-vm-modules')) tapContexts()
  tapClock()
}

// A process that a test forks would inherit this preload.
const flag = process.execArgv.findIndex((arg) => /dist.preload\.cjs$/.test(arg)) - 1
if (flag >= 0) process.execArgv.splice(flag, 2)

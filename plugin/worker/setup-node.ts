// This runs for each test file, so it only loads the bundle that does the work.
import { cachedScripts } from '../platform/cached-script.js'
import { WORKER_OPTIONS, type WorkerSettings } from '../protocol.js'
import { runningVitest } from '../vitest/types.js'
import type * as Bundle from './node.js'

const ENTRY = './node.cjs'
const vitest = runningVitest()
const cacheFile = (vitest.inject(WORKER_OPTIONS as never) as WorkerSettings | undefined)?.codeCache

// Where Vite has transformed this file, it may run again in the same worker, and only a module is loaded just once.
if (cacheFile && !('env' in import.meta)) {
  const scripts = cachedScripts(import.meta.url, ENTRY, cacheFile)
  await (scripts.load(ENTRY) as typeof Bundle).installInNode(vitest, scripts)
} else {
  await (await import('./node.js')).installInNode(vitest)
}

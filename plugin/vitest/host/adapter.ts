// This folder has what the plugin needs of Vitest's own process, much of it private. This file picks the adapter for
// the running version. `ended-file.ts` finishes a file whose worker was ended, `rerun.ts` runs a file again for the
// baseline, and `reporters.ts` and `reporter-lines.ts` add to the output of Vitest's reporters.

import { createRequire } from 'node:module'
import { join } from 'node:path'
import { setEnvironmentData } from 'node:worker_threads'
import type { TestProject, Vitest } from 'vitest/node'
import { PREFIX } from '../../util/check.js'
import { missing } from '../../util/patch-table.js'
import { PRELOADED, tapClock } from '../v4/clock-taps.js'

/** What differs between Vitest versions in the host. The worker's side is a subclass of `Timeouts`. */
export interface HostAdapter {
  major: number
  versions: RegExp
  /** A script that must run in a test page before Vitest's own scripts. */
  pageScript?: string
  /** Gives a script that runs in a test page once Vitest's config is there. */
  letBrowserCache?(setupFile: string): string
  /** With no `outputFile`, this version's JSON and JUnit reporters write to stdout. */
  printsMachineTextByDefault?: boolean
  runsNoTests?(vitest: Vitest): boolean
  /** The project's tests are benchmarks, which repeat their work for as long as they need. */
  holdsBenchmarks?(project: TestProject): boolean
  prepareWorkers?(project: TestProject, dist: string): void
}

export const VITEST_4: HostAdapter = {
  major: 4,
  versions: /^4\.[1-9]/,
  pageScript: `(${tapClock.toString()})()`,
  printsMachineTextByDefault: true,
  // Vitest 4's benchmarks have a runner of their own, with no timeouts to pause.
  runsNoTests: (vitest) => vitest.mode === 'benchmark',
  prepareWorkers({ config }, dist) {
    config.execArgv = [...config.execArgv, '--require', `${dist}preload.cjs`]
    setEnvironmentData(PRELOADED, false) // this Vitest may itself run inside a test
  },
}

/**
 * Vitest adds a new query to a setup file's URL for each test file, so the browser would fetch it every time. Behind a
 * `#` that query is no part of the request. A page that runs several files needs the query, to evaluate the setup file
 * again, and is left as it is.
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

/**
 * Has Vitest evaluate the plugin's setup file afresh for each test file. Vitest lists such files in `inlineFiles` of
 * its private `VitestResolver` before a plugin can add one, and so leaves ours to Node, which runs it once for each
 * worker. That is quicker, but right only where a worker runs one file.
 */
export function rerunForEachFile(project: TestProject, path: string): void {
  const { browser, isolate, pool } = project.config
  if (browser.enabled || (isolate && (pool === 'forks' || pool === 'threads'))) return
  const files = (Reflect.get(project, '_resolver') as { options?: { inlineFiles?: unknown } } | undefined)?.options
    ?.inlineFiles
  if (!Array.isArray(files)) throw missing('setupFiles')
  files.push(path)
}

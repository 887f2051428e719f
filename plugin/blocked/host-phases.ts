// The phases without a timeout that Vitest's own process waits for: a global set-up, its teardown, and a page's load.
import type { IncomingMessage, ServerResponse } from 'node:http'
import type { TestProject, Vitest } from 'vitest/node'
import { describeAwaits, findAwaits } from '../explain/awaits.js'
import { holdPendingPromises } from '../explain/held-promises.js'
import { nodeInspector } from '../explain/node-inspector.js'
import type { Site } from '../protocol.js'
import { Sites } from '../util/call-site.js'
import { decodePath, plain, relativePath } from '../util/format.js'
import type { Proceed } from '../util/guard.js'
import { Patches, patchOnce, type Undo } from '../util/patch.js'
import type { PageServer } from '../vitest/browser/channel-server.js'
import { pendingTransformsOf } from '../vitest/host/transforms.js'
import { unfinishedModules } from '../vitest/modules.js'
import { hasDebugger } from './ask.js'
import { describeNotice, describePlace, describeStall, listUnder, nextLookAt } from './stall.js'
import { STEP } from './watchdog.js'

interface Phase {
  name: string
  /** In ms. With 0 the phase is never ended. */
  limit: number
  locate(): Promise<string[]>
  /** True once what is left of the work has limits of its own. */
  isOver?(): boolean
}

/**
 * Gives what `work` gives, or rejects once the phase has stalled. Time is counted in steps, so a laptop's sleep adds
 * none.
 */
function withinLimit<T>({ logger }: Vitest, phase: Phase, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    let age = 0
    let due = nextLookAt(0, phase.limit)
    async function look(): Promise<void> {
      const isAtLimit = due === phase.limit
      due = nextLookAt(due, phase.limit)
      const where = await phase.locate().catch(() => [])
      if (!isAtLimit) return logger.error(describeNotice(phase.name, phase.limit, where))
      clearInterval(timer)
      const error = new Error(describeStall(phase.name, phase.limit, where).join('\n'))
      reject(Object.assign(error, { stack: `Error: ${error.message}` }))
    }
    const timer = setInterval(() => {
      if (phase.isOver?.()) clearInterval(timer)
      else if (!hasDebugger() && (age += STEP) >= due) look().catch(reject)
    }, STEP).unref()
    void work.then(resolve, reject).finally(() => clearInterval(timer))
  })
}

/**
 * The private methods of `TestProject` that await a user's functions. See packages/vitest/src/node/project.ts in
 * Vitest.
 */
const GLOBAL_PHASES = { _initializeGlobalSetup: 'The global set-up', _teardownGlobalSetup: 'The global teardown' }

export interface GlobalPhaseRules {
  /** In ms. 0: none. */
  readLimit(): number
  onTeardown(hasEnded: boolean): void
}

/** The rules of each run, keyed by Vitest's config, as one process can hold several Vitests. */
const rulesOfRuns = new WeakMap<object, GlobalPhaseRules>()

async function locateGlobalPhase(project: TestProject, method: string): Promise<string[]> {
  const { root } = project.config
  const awaits = await findAwaits(nodeInspector(Number), { awaiter: method })
  const sites = new Sites(() => undefined)
  const lines = typeof awaits === 'object' ? describeAwaits(awaits, (site: Site) => sites.sourceOf(site), root) : []
  const modules = unfinishedModules(Reflect.get(project, 'runner'))
  return [
    ...describePlace(lines, modules.length || lines.length ? modules : [project.config.globalSetup].flat(), root),
    ...listUnder('Vite has not finished transforming', pendingTransformsOf(project)),
  ]
}

async function runGlobalPhase(
  project: TestProject,
  method: keyof typeof GLOBAL_PHASES,
  limit: number,
  proceed: Proceed,
): Promise<unknown> {
  if (!project.config.globalSetup.length) return proceed()
  const phase = { name: GLOBAL_PHASES[method], limit, locate: () => locateGlobalPhase(project, method) }
  const release = holdPendingPromises()
  let hasEnded = false
  try {
    return await withinLimit(
      project.vitest,
      phase,
      (proceed() as Promise<void>).finally(() => (hasEnded = true)),
    )
  } catch (error) {
    if (hasEnded) throw error
    // Vitest 4.1 only logs the error of a teardown, and leaves that of a set-up out of the reports.
    process.exitCode = 1
    project.vitest.state.catchError(error, 'Unhandled Error')
    throw error
  } finally {
    release()
  }
}

/**
 * Limits the global set-ups and teardowns of a run. `project` is any one of its projects. The patch goes on the
 * prototype, so it also reaches the root's own global set-up, of which no plugin is told.
 */
export function limitGlobalPhases(project: TestProject, ownRules: GlobalPhaseRules): Undo {
  rulesOfRuns.set(project.vitest.config, ownRules)
  const prototype = Object.getPrototypeOf(project) as TestProject
  return patchOnce(prototype, 'stalls', (patches) => {
    patches.method('globalPhases', prototype, '_initializeGlobalSetup', function (proceed) {
      const rules = rulesOfRuns.get(this.vitest.config)
      return rules ? runGlobalPhase(this, '_initializeGlobalSetup', rules.readLimit(), proceed) : proceed()
    })
    patches.method('globalPhases', prototype, '_teardownGlobalSetup', function (proceed) {
      const rules = rulesOfRuns.get(this.vitest.config)
      if (!rules) return proceed()
      rules.onTeardown(false)
      return runGlobalPhase(this, '_teardownGlobalSetup', rules.readLimit(), proceed).finally(() =>
        rules.onTeardown(true),
      )
    })
  })
}

interface Orchestrator {
  createTesters(options: { files: { filepath: string }[] }): Promise<unknown>
}

/** Lists the files that pages have asked the server for, and have not yet got. */
export function followDownloads({ vite }: PageServer): () => string[] {
  const open = new Set<IncomingMessage>()
  const handle = (request: IncomingMessage, response: ServerResponse, next: () => void): void => {
    // The path of a fetch() may hold a secret, and a page's load does not wait for one.
    if (request.headers['sec-fetch-dest'] !== 'empty') open.add(request)
    response.once('close', () => open.delete(request))
    next()
  }
  vite.middlewares.stack.unshift({ route: '', handle })
  return () =>
    Array.from(open, ({ originalUrl, url }: IncomingMessage & { originalUrl?: string }) =>
      plain(decodePath((originalUrl ?? url ?? '').replace(/\?.*/s, ''))),
    )
}

/**
 * Vitest's pool runs each file by calling `createTesters` of a session's orchestrator
 * (packages/vitest/src/node/pools/browser.ts). The page is loading from then until the plugin's setup file starts in
 * it. `filesStarted` counts those starts.
 */
export function limitPageLoads(
  project: TestProject,
  limit: number,
  page: { filesStarted(session: string): number; downloads(): string[] },
): void {
  const { orchestrators } = project.browser!.state as unknown as { orchestrators: Map<string, Orchestrator> }
  function limited(orchestrator: Orchestrator, session: string): Orchestrator['createTesters'] {
    return (options) => {
      const before = page.filesStarted(session)
      const phase = {
        name: `The load of the page for ${plain(relativePath(project.config.root, options.files[0]?.filepath ?? ''))}`,
        limit,
        isOver: () => page.filesStarted(session) > before,
        locate: async () => listUnder("Vite's server has not answered for", page.downloads()),
      }
      return withinLimit(project.vitest, phase, orchestrator.createTesters(options))
    }
  }
  // An orchestrator is an RPC Proxy that makes its methods up, so the patch goes on the map that hands it out.
  patchOnce(orchestrators, 'stalls', (patches: Patches) =>
    patches.method('pageLoads', orchestrators, 'get', (proceed, [session]) => {
      const orchestrator = proceed() as Orchestrator | undefined
      const get = (target: Orchestrator, key: PropertyKey): unknown =>
        key === 'createTesters' ? limited(target, session as string) : Reflect.get(target, key)
      return orchestrator && new Proxy(orchestrator, { get })
    }),
  )
}

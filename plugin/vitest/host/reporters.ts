// Finds Vitest's own reporters, and tells who reads what they write.
import type { TestModule, Vitest } from 'vitest/node'
import { Patches } from '../../util/patch.js'
import { adapterFor } from './adapter.js'

export type Reporter = Record<string, unknown>

export interface Property {
  type: string
  message: string
}

const MACHINE = /^(Json|JUnit|Tap)(?:Flat)?Reporter$/
const QUIET = /^(?:Blob|GithubActions|HTML|HangingProcess|WebSocket)Reporter$/

export function reportersOf(vitest: Vitest): Reporter[] {
  return (Reflect.get(vitest, 'reporters') as Reporter[] | undefined) ?? []
}

export const has = (reporter: Reporter, ...methods: string[]): boolean =>
  methods.every((name) => typeof reporter[name] === 'function')

/**
 * Adds properties to the JUnit report, through the undocumented `writeTasks` of Vitest's `JUnitReporter`. That writes a
 * test's annotations as properties. It is given copies of the tasks, so that no other reporter prints them.
 */
export function addJUnitProperties(reporter: Reporter, propertiesOf: (meta: object) => Property[]): void {
  if (!has(reporter, 'writeTasks', 'writeElement')) return
  new Patches().method('reporterLines', reporter, 'writeTasks', (proceed, args) => {
    const tasks = args[0] as { meta: object; annotations?: Property[] }[]
    args[0] = tasks.map((task) => ({ ...task, annotations: [...(task.annotations ?? []), ...propertiesOf(task.meta)] }))
    return proceed()
  })
}

function writesMachineTextToStdout(reporter: Reporter, { config, version }: Vitest): boolean {
  const format = MACHINE.exec(reporter.constructor.name)?.[1]?.toLowerCase()
  if (!format || format === 'tap') return Boolean(format)
  const options = (reporter.options ?? {}) as { outputFile?: string; stdout?: boolean }
  const { outputFile } = config
  if (options.outputFile ?? (typeof outputFile === 'string' ? outputFile : outputFile?.[format])) return false
  return adapterFor(version).printsMachineTextByDefault === true || options.stdout === true
}

/** Where text for people can go without harming a program that reads the output. Undefined if only programs read it. */
export function streamForPeople(vitest: Vitest, own: object): 'stdout' | 'stderr' | undefined {
  const reporters = reportersOf(vitest).filter((reporter) => reporter !== own)
  if (reporters.some((reporter) => has(reporter, 'reportSummary'))) {
    return reporters.some((reporter) => writesMachineTextToStdout(reporter, vitest)) ? 'stderr' : 'stdout'
  }
  // Nobody knows who reads a custom reporter's stdout.
  return reporters.some(({ constructor: { name } }) => !MACHINE.test(name) && !QUIET.test(name)) ? 'stderr' : undefined
}

/** The `minimal` and `agent` reporters are for readers who want failures and totals alone. */
export function wantsTotalsOnly(vitest: Vitest): boolean {
  const forPeople = reportersOf(vitest).filter((reporter) => has(reporter, 'reportSummary'))
  return (
    forPeople.length > 0 && forPeople.every(({ constructor: { name } }) => /^(?:Minimal|Agent)Reporter$/.test(name))
  )
}

/** The file to which the `github-actions` reporter writes the job's summary. Undefined if none is written. */
export function jobSummaryPath(vitest: Vitest): string | undefined {
  const reporter = reportersOf(vitest).find(({ constructor: { name } }) => name === 'GithubActionsReporter')
  const { jobSummary } = (reporter?.options ?? {}) as { jobSummary?: { enabled?: boolean; outputPath?: string } }
  return reporter && jobSummary?.enabled !== false
    ? (jobSummary?.outputPath ?? process.env.GITHUB_STEP_SUMMARY)
    : undefined
}

/**
 * What `VITEST_BLOB_LABEL` was in the run that made the module's blob. Vitest keeps it under a private key of `meta`.
 */
export function blobLabelOf(module: TestModule): string | undefined {
  return Reflect.get(module.meta(), '__vitest_label__') as string | undefined
}

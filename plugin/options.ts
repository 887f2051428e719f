import { resolve } from 'node:path'
import type { WorkerSettings } from './protocol.js'
import { checkPathsDiffer } from './report/outputs/write.js'
import { EAGER, type Source } from './sources/source.js'
import { type SourceName, sourceNames, SOURCES } from './sources/table.js'
import {
  BOOLEAN,
  check,
  checkOptions,
  isRecord,
  MS,
  OBJECT,
  oneOf,
  type Rule,
  STRINGS,
  wholeNumber,
} from './util/check.js'

interface BaselineOptions {
  /**
   * From Vitest's root.
   * @default 'compile-clock.baseline.json'
   */
  file?: string | undefined
  /**
   * A time fails when it is more than this many times the recorded one.
   * @default 2
   */
  tolerance?: number | undefined
  /** To fail, a time must also be more than this many ms above the recorded one. */
  minMs?: number | undefined
  /**
   * `false` checks the counts alone.
   * @default true
   */
  times?: boolean | undefined
  /**
   * A recorded time is the median of this many runs.
   * @default 3
   */
  samples?: number | undefined
}

export interface CompileClockOptions {
  /**
   * Most compile ms that one test or hook may pause for. `0` or `Infinity`: no limit.
   * @default 60_000, or the test's or hook's own timeout if that is longer
   */
  compileTimeout?: number | undefined
  /**
   * How many ms longer than its timeout a test or hook may block its thread before its worker or page is ended. `0` or
   * `Infinity`: for ever.
   * @default 30_000
   */
  blockedTimeout?: number | undefined
  /**
   * The ms after which a phase that has no timeout is ended: a global set-up or teardown, a page's load, a file's
   * import, a setup file or a fixture's teardown. `0` or `Infinity`: never.
   * @default 600_000
   */
  stallTimeout?: number | undefined
  /** Budget in ms for tests that state none. */
  runBudget?: number | undefined
  /** Compile budget in ms for tests that state none. */
  compileBudget?: number | undefined
  /**
   * A recompile fails the test that made it.
   * @default false
   */
  failOnRecompile?: boolean | undefined
  /**
   * A compile whose label or calling file contains one of these pauses the clock, but is not counted or asserted on.
   */
  ignore?: string[] | undefined
  /**
   * `'warn'` reports breaches of time budgets and of the baseline, and fails nothing. `COMPILE_CLOCK_BUDGETS` overrides
   * it.
   * @default 'enforce'
   */
  budgets?: 'enforce' | 'warn' | undefined
  /** Checks every run against the counts and times that `vitest run --update` has recorded. */
  baseline?: boolean | BaselineOptions | undefined
  /**
   * Keeps the text of shaders for the JSON and HTML reports.
   * @default false
   */
  keepSources?: boolean | undefined
  /**
   * Multiplies every budget, for slow machines. The environment's `COMPILE_CLOCK_BUDGET_SCALE` overrides it.
   * @default 1
   */
  budgetScale?: number | undefined
  /**
   * Time spent waiting for a CPU does not count against timeouts and budgets.
   * @default true
   */
  excuseCpuWait?: boolean | undefined
  /** Which built-in sources are on. All but `js` are by default. */
  sources?: Partial<Record<SourceName, boolean | undefined>> | undefined
  /**
   * Forces lazy JIT work into spans. `'auto'` does so for the first dispatch or draw on a software GPU driver. `true`
   * does so on any driver, and switches V8's lazy Wasm compilation off, which slows a module's start.
   * @default 'auto'
   */
  eager?: boolean | 'auto' | undefined
  /**
   * `false` prints nothing. `top` is the number of rows in each part of the summary, and shows all its tables.
   * @default true
   */
  reporter?: boolean | { top?: number | undefined } | undefined
  /** Paths, from Vitest's root, for the JSON report, the Chrome trace, and the Markdown and HTML reports. */
  outputFile?:
    | {
        json?: string | undefined
        trace?: string | undefined
        markdown?: string | undefined
        html?: string | undefined
      }
    | undefined
}

const WHERE = 'compileClock()'
const SCALE_VARIABLE = 'COMPILE_CLOCK_BUDGET_SCALE'
const SCALE: Rule = {
  allows: (value) => Number.isFinite(value) && (value as number) > 0,
  wanted: 'a finite number above 0',
}
const BUDGETS_VARIABLE = 'COMPILE_CLOCK_BUDGETS'
const BUDGETS = ['enforce', 'warn'] as const
export const BASELINE_VARIABLE = 'COMPILE_CLOCK_BASELINE'
const BASELINE_MODES = ['update', 'check', 'off'] as const
const TOLERANCE: Rule = { allows: (value) => typeof value === 'number' && value >= 1, wanted: 'a number, 1 or more' }
const PATH: Rule = { allows: (value) => typeof value === 'string' && value.trim() !== '', wanted: 'the path of a file' }

export function checkPluginOptions(options: CompileClockOptions): void {
  checkOptions(WHERE, options, {
    compileTimeout: MS,
    blockedTimeout: MS,
    stallTimeout: MS,
    runBudget: MS,
    compileBudget: MS,
    failOnRecompile: BOOLEAN,
    ignore: STRINGS,
    budgets: oneOf(BUDGETS),
    baseline: {
      allows: (value) => BOOLEAN.allows(value) || isRecord(value),
      wanted: 'true, false or { file, tolerance, minMs, times, samples }',
    },
    keepSources: BOOLEAN,
    budgetScale: SCALE,
    excuseCpuWait: BOOLEAN,
    sources: { ...OBJECT, wanted: `{ ${sourceNames().join(', ')} }` },
    eager: EAGER,
    reporter: { allows: (value) => BOOLEAN.allows(value) || isRecord(value), wanted: 'true, false or { top }' },
    outputFile: { ...OBJECT, wanted: '{ json, trace, markdown, html }' },
  })
  const { sources = {}, reporter, baseline, outputFile = {} } = options
  if (isRecord(baseline)) {
    const rules = { file: PATH, tolerance: TOLERANCE, minMs: MS, times: BOOLEAN, samples: wholeNumber(1) }
    checkOptions(WHERE, baseline, rules, 'baseline.')
  }
  checkOptions(WHERE, sources, Object.fromEntries(sourceNames().map((name) => [name, BOOLEAN])), 'sources.')
  checkOptions(WHERE, outputFile, { json: PATH, trace: PATH, markdown: PATH, html: PATH }, 'outputFile.')
  if (isRecord(reporter)) checkOptions(WHERE, reporter, { top: wholeNumber(0) }, 'reporter.')
  checkPathsDiffer(outputFile, resolve)
}

function scaleFromEnvironment(): number | undefined {
  const text = process.env[SCALE_VARIABLE]
  if (!text) return undefined
  check(`The environment variable ${SCALE_VARIABLE}`, text, { ...SCALE, allows: () => SCALE.allows(Number(text)) })
  return Number(text)
}

function choiceFromEnvironment<T extends string>(variable: string, choices: readonly T[]): T | undefined {
  const text = process.env[variable] || undefined
  if (text) check(`The environment variable ${variable}`, text, oneOf(choices))
  return text as T | undefined
}

type BaselineSettings = { [Key in keyof BaselineOptions]-?: NonNullable<BaselineOptions[Key]> }

function resolveBaseline(given: true | BaselineOptions): BaselineSettings {
  const {
    file = 'compile-clock.baseline.json',
    tolerance = 2,
    minMs = 20,
    times = true,
    samples = 3,
  } = given === true ? {} : given
  return { file, tolerance, minMs, times, samples }
}

/** What a worker is told besides the options. */
type ProjectFacts = Pick<
  WorkerSettings,
  | 'enforceBudgets'
  | 'isDebugging'
  | 'printsDebug'
  | 'tracesPages'
  | 'cpu'
  | 'root'
  | 'project'
  | 'pool'
  | 'coverage'
  | 'vitestMajor'
>

/** The options with every default filled in. */
export interface Settings extends Omit<WorkerSettings, keyof ProjectFacts> {
  budgets: 'enforce' | 'warn'
  baseline: BaselineSettings | undefined
  baselineMode: (typeof BASELINE_MODES)[number] | undefined
  prints: boolean
  top: number | undefined
  outputFile: NonNullable<CompileClockOptions['outputFile']>
}

export function resolveOptions(options: CompileClockOptions): Settings {
  const {
    compileTimeout,
    blockedTimeout = 30_000,
    stallTimeout = 600_000,
    runBudget,
    compileBudget,
    reporter = true,
  } = options
  return {
    // JSON has no Infinity.
    compileTimeout: compileTimeout === Infinity ? 0 : compileTimeout,
    blockedTimeout: blockedTimeout === Infinity ? 0 : blockedTimeout,
    stallTimeout: stallTimeout === Infinity ? 0 : stallTimeout,
    runBudget: runBudget === Infinity ? undefined : runBudget,
    budgetScale: scaleFromEnvironment() ?? options.budgetScale ?? 1,
    sources: Object.fromEntries(
      sourceNames().map((name) => [name, options.sources?.[name] ?? !(SOURCES[name] as Source).offByDefault]),
    ),
    compileBudget: compileBudget === Infinity ? undefined : compileBudget,
    failOnRecompile: options.failOnRecompile ?? false,
    ignore: options.ignore ?? [],
    budgets: choiceFromEnvironment(BUDGETS_VARIABLE, BUDGETS) ?? options.budgets ?? 'enforce',
    baseline: options.baseline ? resolveBaseline(options.baseline) : undefined,
    baselineMode: choiceFromEnvironment(BASELINE_VARIABLE, BASELINE_MODES),
    keepSources: options.keepSources ?? false,
    excuseCpuWait: options.excuseCpuWait ?? true,
    eager: options.eager ?? 'auto',
    prints: reporter !== false,
    top: typeof reporter === 'object' ? reporter.top : undefined,
    outputFile: options.outputFile ?? {},
  }
}

/** For a plugin that is listed more than once: what `later` gives wins. */
export function mergeOptions<T extends object>(earlier: T, later: T): T {
  const merged = { ...earlier } as Record<string, unknown>
  for (const [key, value] of Object.entries(later) as [string, unknown][]) {
    const before = merged[key]
    if (value !== undefined) merged[key] = isRecord(value) ? mergeOptions(isRecord(before) ? before : {}, value) : value
  }
  return merged as T
}

/** These options are read once for a whole run. Any other belongs to the project that lists the plugin. */
const FOR_THE_RUN = new Set(['baseline', 'reporter', 'outputFile'])

/**
 * The names of the options that the root config sets, and that do not reach a project which lists the plugin itself.
 */
export function optionsLostBy(project: CompileClockOptions, root: CompileClockOptions): string[] {
  const isSet = (options: object, name: string): boolean => Reflect.get(options, name) !== undefined
  return Object.keys(root).filter((name) => !FOR_THE_RUN.has(name) && isSet(root, name) && !isSet(project, name))
}

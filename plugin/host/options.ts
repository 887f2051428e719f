import { resolve } from 'node:path'
import {
  BOOLEAN,
  check,
  checkOptions,
  isRecord,
  MS,
  OBJECT,
  PREFIX,
  type Rule,
  show,
  wholeNumber,
} from '../clock/check.js'
import type { Sources } from '../protocol.js'

export interface CompileClockOptions {
  /**
   * Most compile ms that one test or hook may pause for. `0` or `Infinity`: no limit.
   * @default 60_000
   */
  compileTimeout?: number
  /** Budget in ms for tests that state none. */
  runBudget?: number
  /**
   * Multiplies every budget, for slow machines. The environment's `COMPILE_CLOCK_BUDGET_SCALE` overrides it.
   * @default 1
   */
  budgetScale?: number
  /** Which built-in sources are on. All are by default. */
  sources?: Partial<Sources>
  /**
   * Forces lazy JIT work into spans: V8's lazy Wasm, and a pipeline's first dispatch or draw. It costs time.
   * @default false
   */
  eager?: boolean
  /**
   * `false` prints nothing. `top` is the number of rows in each part of the summary.
   * @default { top: 5 }
   */
  reporter?: boolean | { top?: number }
  /** Paths, from Vitest's root, for the JSON report and the Chrome trace. */
  outputFile?: { json?: string; trace?: string }
}

const WHERE = 'compileClock()'
const SCALE_VARIABLE = 'COMPILE_CLOCK_BUDGET_SCALE'
const SCALE: Rule = {
  allows: (value) => Number.isFinite(value) && (value as number) > 0,
  wanted: 'a finite number above 0',
}
const PATH: Rule = { allows: (value) => typeof value === 'string' && value.trim() !== '', wanted: 'the path of a file' }

export function checkPluginOptions(options: CompileClockOptions): void {
  checkOptions(WHERE, options, {
    compileTimeout: MS,
    runBudget: MS,
    budgetScale: SCALE,
    sources: { ...OBJECT, wanted: '{ webgpu, webgl, wasm, transform }' },
    eager: BOOLEAN,
    reporter: { allows: (value) => BOOLEAN.allows(value) || isRecord(value), wanted: 'true, false or { top }' },
    outputFile: { ...OBJECT, wanted: '{ json, trace }' },
  })
  const { sources = {}, reporter, outputFile = {} } = options
  checkOptions(WHERE, sources, { webgpu: BOOLEAN, webgl: BOOLEAN, wasm: BOOLEAN, transform: BOOLEAN }, 'sources.')
  checkOptions(WHERE, outputFile, { json: PATH, trace: PATH }, 'outputFile.')
  if (isRecord(reporter)) checkOptions(WHERE, reporter, { top: wholeNumber(0) }, 'reporter.')
  checkPathsDiffer(outputFile, resolve)
}

/** @throws TypeError if two reports would be written to one file. */
export function checkPathsDiffer(paths: CompileClockOptions['outputFile'], locate: (path: string) => string): void {
  const users = new Map<string, string>()
  for (const [option, path] of Object.entries(paths ?? {}) as [string, string | undefined][]) {
    if (path === undefined) continue
    const other = users.get(locate(path))
    if (other) {
      throw new TypeError(
        `${PREFIX} outputFile.${other} and outputFile.${option} are both ${show(path)}. Give each a path of its own.`,
      )
    }
    users.set(locate(path), option)
  }
}

export function budgetScaleOf({ budgetScale = 1 }: CompileClockOptions): number {
  const text = process.env[SCALE_VARIABLE]
  if (!text) return budgetScale
  check(`The environment variable ${SCALE_VARIABLE}`, text, { ...SCALE, allows: () => SCALE.allows(Number(text)) })
  return Number(text)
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

import { resolve } from 'node:path'
import type { Reporter, TestModule, Vitest } from 'vitest/node'
import { PREFIX } from '../clock/check.js'
import { errorText } from '../clock/trace.js'
import { addColumn, type Columns } from '../internals/reporter-lines.js'
import {
  addJUnitProperties,
  type Property,
  reportersOf,
  streamForPeople,
  wantsTotalsOnly,
} from '../internals/reporters.js'
import { formatColumn, isWorthShowing, visibleWidth, withColumn } from '../report/column.js'
import { buildReport, noticesOf, timingIn, timingOf, whyUnreadable } from '../report/model.js'
import { formatSummary, formatTotal } from '../report/summary.js'
import { buildTrace } from '../report/trace.js'
import { followLinks, writeJson } from '../report/write.js'
import { checkPathsDiffer, type CompileClockOptions } from './options.js'

/** Where there is no terminal to ask. */
const SUMMARY_COLUMNS = 80

function propertiesOf(meta: object): Property[] {
  const timing = timingIn(meta)
  if (!timing) return []
  const { wall, compile, run, count, budget } = timing
  const values = {
    wall,
    compile,
    run,
    count,
    ...(budget && { 'budget.limit': budget.limit, 'budget.used': budget.used }),
  }
  return Object.entries(values).map(([name, value]) => ({ type: `compileClock.${name}`, message: String(value) }))
}

/** Something in it compiled, or has a budget. */
function hasNews(module: TestModule): boolean {
  return [module, ...module.children.allTests()].some((task) => isWorthShowing(timingOf(task)))
}

/** One for a whole run, however many projects it has. */
export class CompileClockReporter implements Reporter {
  readonly #options: () => CompileClockOptions
  #vitest!: Vitest
  #columnShown = false

  constructor(options: () => CompileClockOptions) {
    this.#options = options
  }

  get #terminalColumns(): number | undefined {
    return (this.#vitest.logger.outputStream as { columns?: number }).columns || undefined
  }

  onInit(vitest: Vitest): void {
    this.#vitest = vitest
    checkPathsDiffer(this.#options().outputFile, (path) => followLinks(resolve(vitest.config.root, path)))
    if (this.#options().reporter === false) return
    const columns: Columns = {
      of: (task) => formatColumn(timingOf(task)),
      width: visibleWidth,
      join: (line, column, at) => {
        this.#columnShown = true
        return withColumn(line, column, at, this.#terminalColumns ?? Infinity)
      },
    }
    for (const reporter of reportersOf(vitest)) {
      addColumn(reporter, columns)
      addJUnitProperties(reporter, propertiesOf)
    }
  }

  onTestRunStart(): void {
    this.#columnShown = false
  }

  async onTestRunEnd(modules: readonly TestModule[]): Promise<void> {
    const { reporter = true, outputFile: { json, trace } = {} } = this.#options()
    const problem = whyUnreadable(modules)
    if (problem) return this.#fail(problem)
    for (const notice of noticesOf(modules)) this.#vitest.logger.warn(`${PREFIX} ${notice}`)
    const stream = reporter && modules.some(hasNews) && streamForPeople(this.#vitest, this)
    if (!stream && !json && !trace) return
    const report = buildReport(modules)

    if (stream) {
      const top = (reporter === true ? undefined : reporter.top) ?? 5
      const columns = Math.min(this.#terminalColumns ?? SUMMARY_COLUMNS, 120)
      const lines = wantsTotalsOnly(this.#vitest)
        ? [formatTotal(report), '']
        : formatSummary(report, { top, columns, withRows: !this.#columnShown })
      this.#vitest.logger[stream === 'stdout' ? 'log' : 'error'](lines.join('\n'))
    }
    if (json) await this.#write('json', json, report)
    if (trace) await this.#write('trace', trace, buildTrace(report))
  }

  /** A throw would cut the other reporters short. */
  #fail(message: string): void {
    process.exitCode = 1
    this.#vitest.logger.error(`${PREFIX} ${message}`)
  }

  async #write(option: string, file: string, content: unknown): Promise<void> {
    const path = resolve(this.#vitest.config.root, file)
    try {
      await writeJson(path, content)
    } catch (error) {
      this.#fail(`Cannot write ${path}: ${errorText(error)}. Set outputFile.${option} to a file that can be written.`)
    }
  }
}

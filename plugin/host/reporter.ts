import { resolve } from 'node:path'
import type { Reporter, TestModule, Vitest } from 'vitest/node'
import { analyse, isWorthShowing } from '../report/analysis.js'
import { buildReport, noticesOf, timingOf, wasSavedFromLoad, whyUnreadable } from '../report/model.js'
import { formatColumn, withColumn } from '../report/outputs/column.js'
import { junitProperties } from '../report/outputs/junit.js'
import { formatSummary, formatTotal } from '../report/outputs/summary.js'
import { buildTrace } from '../report/outputs/trace.js'
import { checkPathsDiffer, followLinks, writeJson } from '../report/outputs/write.js'
import { PREFIX } from '../text/check.js'
import { errorText } from '../text/format.js'
import { width } from '../text/width.js'
import { addColumn, type Columns } from '../vitest/reporter-lines.js'
import { addJUnitProperties, reportersOf, streamForPeople, wantsTotalsOnly } from '../vitest/reporters.js'
import type { Settings } from './options.js'

/** Where there is no terminal to ask. */
const SUMMARY_COLUMNS = 80

/** Something in it compiled, has a budget, or would have failed on this busy machine. */
function hasNews(module: TestModule): boolean {
  return (
    wasSavedFromLoad(module) || [module, ...module.children.allTests()].some((task) => isWorthShowing(timingOf(task)))
  )
}

/** One for a whole run, however many projects it has. */
export class CompileClockReporter implements Reporter {
  readonly #settings: () => Settings
  #vitest!: Vitest
  #columnShown = false

  constructor(settings: () => Settings) {
    this.#settings = settings
  }

  get #terminalColumns(): number | undefined {
    return (this.#vitest.logger.outputStream as { columns?: number }).columns || undefined
  }

  onInit(vitest: Vitest): void {
    this.#vitest = vitest
    checkPathsDiffer(this.#settings().outputFile, (path) => followLinks(resolve(vitest.config.root, path)))
    if (!this.#settings().prints) return
    const columns: Columns = {
      of: (task) => formatColumn(timingOf(task)),
      width,
      join: (line, column, at) => {
        this.#columnShown = true
        return withColumn(line, column, at, this.#terminalColumns ?? Infinity)
      },
    }
    for (const reporter of reportersOf(vitest)) {
      addColumn(reporter, columns)
      addJUnitProperties(reporter, junitProperties)
    }
  }

  onTestRunStart(): void {
    this.#columnShown = false
  }

  async onTestRunEnd(modules: readonly TestModule[]): Promise<void> {
    const { prints, top, eager, outputFile } = this.#settings()
    const { json, trace } = outputFile
    const problem = whyUnreadable(modules)
    if (problem) return this.#fail(problem)
    for (const notice of noticesOf(modules)) this.#vitest.logger.warn(`${PREFIX} ${notice}`)
    const stream = prints && modules.some(hasNews) && streamForPeople(this.#vitest, this)
    if (!stream && !json && !trace) return
    const report = buildReport(modules)

    if (stream) {
      const findings = analyse(report)
      const columns = Math.min(this.#terminalColumns ?? SUMMARY_COLUMNS, 120)
      const lines = wantsTotalsOnly(this.#vitest)
        ? [formatTotal(findings), '']
        : formatSummary(findings, { top, columns, eager, withRows: !this.#columnShown })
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

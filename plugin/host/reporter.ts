import { appendFile } from 'node:fs/promises'
import { resolve } from 'node:path'
import type { Reporter, TestModule, Vitest } from 'vitest/node'
import { analyse, type Findings, isWorthShowing } from '../report/analysis.js'
import { buildReport, hasNearMiss, noticesOf, timingOf, whyUnreadable } from '../report/model.js'
import { formatColumn, withColumn } from '../report/outputs/column.js'
import { formatHtml } from '../report/outputs/html/page.js'
import { junitProperties } from '../report/outputs/junit.js'
import { formatMarkdown } from '../report/outputs/markdown.js'
import { formatSummary, formatTotal } from '../report/outputs/summary.js'
import { buildTrace } from '../report/outputs/trace.js'
import { formatVerdicts } from '../report/outputs/verdicts.js'
import { checkPathsDiffer, followLinks, toJson, writeText } from '../report/outputs/write.js'
import { PREFIX } from '../text/check.js'
import { errorText } from '../text/format.js'
import { width } from '../text/width.js'
import { addColumn, type Columns } from '../vitest/reporter-lines.js'
import {
  addJUnitProperties,
  jobSummaryPath,
  reportersOf,
  streamForPeople,
  wantsTotalsOnly,
} from '../vitest/reporters.js'
import { BaselineGate } from './baseline-gate.js'
import { hintAtColdStart } from './cold-start.js'
import type { Settings } from './options.js'

/** Where there is no terminal to ask. */
const SUMMARY_COLUMNS = 80

/** Something in it compiled, has a budget, or nearly failed. */
function hasNews(module: TestModule): boolean {
  return hasNearMiss(module) || [module, ...module.children.allTests()].some((task) => isWorthShowing(timingOf(task)))
}

/** One for a whole run, however many projects it has. */
export class CompileClockReporter implements Reporter {
  readonly #settings: () => Settings
  #vitest!: Vitest
  #gate: BaselineGate | undefined
  #columnShown = false

  constructor(settings: () => Settings) {
    this.#settings = settings
  }

  get #terminalColumns(): number | undefined {
    return (this.#vitest.logger.outputStream as { columns?: number }).columns || undefined
  }

  onInit(vitest: Vitest): void {
    this.#vitest = vitest
    const { outputFile, baseline } = this.#settings()
    checkPathsDiffer(outputFile, (path) => followLinks(resolve(vitest.config.root, path)), baseline?.file)
    // A merge calls this twice.
    this.#gate ??= baseline && new BaselineGate(vitest, baseline)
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
    this.#gate?.onRunStart()
  }

  onTestModuleEnd(module: TestModule): void {
    hintAtColdStart(module)
  }

  async onTestRunEnd(modules: readonly TestModule[], _errors: unknown, reason: string): Promise<void> {
    const vitest = this.#vitest
    const { prints, top, outputFile, budgets } = this.#settings()
    const problem = whyUnreadable(modules)
    if (problem) return this.#fail(problem)
    for (const notice of noticesOf(modules)) vitest.logger.warn(`${PREFIX} ${notice}`)
    const baseline = await this.#gate
      ?.onRunEnd(modules, reason === 'interrupted')
      .catch((error: unknown) => this.#fail(errorText(error)))
    const isNews = modules.some(hasNews)

    const report = { ...buildReport(modules), baseline }
    const findings = analyse(report)
    if (prints && report.files.some(({ startTime }) => startTime)) this.#printSummary(findings, isNews)
    const verdicts = formatVerdicts(findings, budgets === 'enforce')
    if (verdicts.length) vitest.logger.error(verdicts.join('\n'))
    if (baseline?.grown.length && budgets === 'enforce') process.exitCode = 1

    const formats: Record<keyof typeof outputFile, () => string> = {
      json: () => `${toJson(report)}\n`,
      trace: () => `${toJson(buildTrace(report))}\n`,
      markdown: () => formatMarkdown(findings, top),
      html: () => formatHtml(report, findings),
    }
    for (const [option, file] of Object.entries(outputFile)) {
      await this.#write(option, file, formats[option as keyof typeof formats]())
    }
    const jobSummary = prints && (isNews || baseline) && jobSummaryPath(vitest)
    if (!jobSummary) return
    await appendFile(jobSummary, `\n${formats.markdown()}`).catch((error: unknown) =>
      vitest.logger.warn(`${PREFIX} Cannot add to the job summary: ${errorText(error)}`),
    )
  }

  #printSummary(findings: Findings, isNews: boolean): void {
    const stream = streamForPeople(this.#vitest, this)
    if (!stream) return
    const { top, eager } = this.#settings()
    const columns = Math.min(this.#terminalColumns ?? SUMMARY_COLUMNS, 120)
    const lines =
      isNews && !wantsTotalsOnly(this.#vitest)
        ? formatSummary(findings, { top, columns, eager, withRows: !this.#columnShown })
        : [formatTotal(findings, !isNews), '']
    this.#vitest.logger[stream === 'stdout' ? 'log' : 'error'](lines.join('\n'))
  }

  /** A throw would cut the other reporters short. */
  #fail(message: string): undefined {
    process.exitCode = 1
    this.#vitest.logger.error(`${PREFIX} ${message}`)
  }

  async #write(option: string, file: string, text: string): Promise<void> {
    const path = resolve(this.#vitest.config.root, file)
    try {
      await writeText(path, text)
    } catch (error) {
      this.#fail(`Cannot write ${path}: ${errorText(error)}. Set outputFile.${option} to a file that can be written.`)
    }
  }
}

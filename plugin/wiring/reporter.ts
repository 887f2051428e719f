import { appendFile } from 'node:fs/promises'
import { resolve } from 'node:path'
import type { Reporter, TestModule, Vitest } from 'vitest/node'
import { BaselineGate } from '../baseline/gate.js'
import { BASELINE_VARIABLE, type Settings } from '../options.js'
import { analyse, type Findings, isWorthShowing } from '../report/analysis.js'
import { hintAtColdStart } from '../report/cold-start.js'
import { writeReports } from '../report/files.js'
import {
  buildReport,
  hasNearMiss,
  messageOf,
  noticesOf,
  type Report,
  timingOf,
  whyUnreadable,
} from '../report/model.js'
import { formatColumn, withColumn } from '../report/outputs/column.js'
import { junitProperties } from '../report/outputs/junit.js'
import { formatMarkdown } from '../report/outputs/markdown.js'
import { formatSummary, formatTotal } from '../report/outputs/summary.js'
import { formatVerdicts } from '../report/outputs/verdicts.js'
import { checkPathsDiffer, followLinks } from '../report/outputs/write.js'
import { type Outline, outlineOf } from '../report/sections.js'
import { PREFIX } from '../util/check.js'
import { errorText } from '../util/format.js'
import { width } from '../util/width.js'
import { addColumn, type Columns } from '../vitest/host/reporter-lines.js'
import {
  addJUnitProperties,
  jobSummaryPath,
  reportersOf,
  streamForPeople,
  wantsTotalsOnly,
} from '../vitest/host/reporters.js'

/** The width of the summary where there is no terminal to ask. */
const SUMMARY_COLUMNS = 80

/** Whether something in the module compiled, has a budget, or nearly failed. */
function hasNews(module: TestModule): boolean {
  return hasNearMiss(module) || [module, ...module.children.allTests()].some((task) => isWorthShowing(timingOf(task)))
}

/** Tells the parts that work only while tests run, such as the watchdog, of the run's progress. */
interface RunLifetime {
  onRunStart(): void
  onRunEnd(): void
  onProcessTimeout(): void
}

/** A run has one of these reporters, however many projects it has. */
export class CompileClockReporter implements Reporter {
  readonly #settings: () => Settings
  readonly #lifetime: RunLifetime
  #vitest!: Vitest
  #gate: BaselineGate | undefined
  #columnShown = false

  constructor(settings: () => Settings, lifetime: RunLifetime) {
    this.#lifetime = lifetime
    this.#settings = settings
  }

  get #terminalColumns(): number | undefined {
    return (this.#vitest.logger.outputStream as { columns?: number }).columns || undefined
  }

  onInit(vitest: Vitest): void {
    this.#vitest = vitest
    const { outputFile, baseline, baselineMode } = this.#settings()
    checkPathsDiffer(outputFile, (path) => followLinks(resolve(vitest.config.root, path)), baseline?.file)
    // A merge of blobs calls `onInit` twice.
    this.#gate ??= baseline && new BaselineGate(vitest, this.#settings())
    if (!baseline && baselineMode && baselineMode !== 'off') {
      vitest.logger.warn(
        `${PREFIX} ${BASELINE_VARIABLE} does nothing without the option. Set baseline: true in compileClock().`,
      )
    }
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
    this.#lifetime.onRunStart()
    this.#columnShown = false
    this.#gate?.onRunStart()
  }

  onProcessTimeout(): void {
    this.#lifetime.onProcessTimeout()
  }

  onTestModuleEnd(module: TestModule): void {
    hintAtColdStart(module)
  }

  async onTestRunEnd(modules: readonly TestModule[], errors: readonly unknown[], reason: string): Promise<void> {
    this.#lifetime.onRunEnd()
    const vitest = this.#vitest
    const settings = this.#settings()
    const problem = whyUnreadable(modules)
    if (problem) return this.#fail(problem)
    for (const notice of noticesOf(modules)) vitest.logger.warn(`${PREFIX} ${notice}`)
    const isNews = modules.some(hasNews)

    const report: Report = { ...buildReport(modules), ...this.#gate?.result }
    if (errors.length && !vitest.config.dangerouslyIgnoreUnhandledErrors) report.unhandledErrors = errors.map(messageOf)
    if (reason === 'interrupted') report.interrupted = true
    const findings = analyse(report)
    const outline = outlineOf(findings, settings.eager)
    if (settings.prints && report.files.some(({ startTime }) => startTime)) {
      this.#printSummary(findings, outline)
    }
    const verdicts = formatVerdicts(outline)
    if (verdicts.length) vitest.logger.error(verdicts.join('\n'))
    if (report.baselineStatus?.outcome === 'error') process.exitCode = 1

    for (const message of await writeReports(vitest, settings, report, outline)) this.#fail(message)
    const jobSummary = settings.prints && (isNews || report.baselineStatus) && jobSummaryPath(vitest)
    if (!jobSummary) return
    await appendFile(jobSummary, `\n${formatMarkdown(outline, settings.top)}`).catch((error: unknown) =>
      vitest.logger.warn(`${PREFIX} Cannot add to the job summary: ${errorText(error)}`),
    )
  }

  #printSummary(findings: Findings, outline: Outline): void {
    const stream = streamForPeople(this.#vitest, this)
    if (!stream) return
    const { top } = this.#settings()
    const columns = Math.min(this.#terminalColumns ?? SUMMARY_COLUMNS, 120)
    const lines = wantsTotalsOnly(this.#vitest)
      ? formatTotal(findings)
      : formatSummary(findings, outline, { top, columns, withRows: !this.#columnShown })
    if (lines.length) this.#vitest.logger[stream === 'stdout' ? 'log' : 'error'](lines.join('\n'))
  }

  /** Fails the run by its exit code, as a throw would cut the other reporters short. */
  #fail(message: string): void {
    process.exitCode = 1
    this.#vitest.logger.error(`${PREFIX} ${message}`)
  }
}

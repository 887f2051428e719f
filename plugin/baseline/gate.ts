// The baseline compares a run's compile counts and times with those in a committed file. As a run ends, `BaselineGate`
// reads that file (file.ts) and each test file's figures (measure.ts), and runs files again where one sample is not
// enough (reruns.ts). A check then judges the counts and times (compare.ts and times.ts), and an update writes new ones
// (update.ts). labels.ts finds the compiles behind a change, and status.ts words the outcome.
//
// in-worker.ts and reference.ts run in the test workers, where they measure the machine's speed and load.
import { existsSync } from 'node:fs'
import { resolve } from 'node:path'
import type { TestModule, TestProject, TestSpecification, Vitest } from 'vitest/node'
import { BASELINE_VARIABLE, type Settings } from '../options.js'
import { type BaselineStatus, compare, detailOf, type Report, whyUnreadable } from '../report/model.js'
import { describeChange } from '../report/outputs/words.js'
import { PREFIX } from '../util/check.js'
import { errorText, plural } from '../util/format.js'
import { beforeRunEnds, canRunAgain, clearFailure, failFile, isInterrupted, isUpdating } from '../vitest/host/rerun.js'
import { compareWithBaseline } from './compare.js'
import { type Baseline, changeBaseline, readBaseline } from './file.js'
import { type FileRun, measure } from './measure.js'
import { askWorkers, isGuarded, measureAgain, type RerunPlan } from './reruns.js'
import { describeCheck, describeUpdate } from './status.js'
import { type BaselineRules, suspectsIn } from './times.js'
import { needsAnotherSample, updateBaseline } from './update.js'

type Result = Pick<Report, 'baseline' | 'baselineStatus'>

const skipped = (why: string): Result => ({
  baselineStatus: { outcome: 'skipped', text: `The baseline was neither checked nor written: ${why}.` },
})

/** Records or checks the baseline in each run. */
export class BaselineGate {
  readonly #vitest: Vitest
  readonly #settings: Settings
  #rules: BaselineRules
  readonly #path: string
  #result: Result = {}

  constructor(vitest: Vitest, settings: Settings) {
    this.#vitest = vitest
    this.#settings = settings
    this.#rules = settings.baseline!
    this.#path = resolve(vitest.config.root, settings.baseline!.file)
    beforeRunEnds(vitest, async (specifications) => {
      this.#result = await this.#finish(specifications).catch((error: unknown) => ({
        baselineStatus: { outcome: 'error' as const, text: errorText(error) },
      }))
    })
  }

  /** What the baseline did in the run that has just ended. */
  get result(): Result {
    return this.#result
  }

  get #mode(): NonNullable<Settings['baselineMode']> {
    return this.#settings.baselineMode ?? (isUpdating(this.#vitest) ? 'update' : 'check')
  }

  onRunStart(): void {
    if (this.#mode !== 'off') askWorkers(this.#vitest, { reference: this.#mode === 'update' ? 'long' : 'short' })
  }

  async #finish(specifications: TestSpecification[]): Promise<Result> {
    const modules = specifications.flatMap(({ testModule }) => testModule ?? [])
    for (const module of modules) clearFailure(module)
    if (this.#mode === 'off') return skipped(`${BASELINE_VARIABLE} is "off"`)
    if (whyUnreadable(modules)) return {}
    const isUnmeasured = (module: TestModule): boolean =>
      isGuarded(module.project) && detailOf(module) !== undefined && !detailOf(module)!.reference
    if (this.#vitest.config.mergeReports && modules.some(isUnmeasured)) {
      throw new Error('The blobs were made without the option baseline. Run the shards with it, and merge them again.')
    }
    const measured = specifications.filter(({ testModule }) => testModule && detailOf(testModule)?.reference)
    if (!measured.length) return skipped('no test file ran')

    const rules = this.#settings.baseline!
    // A pause at a breakpoint can stretch any time, so a run that was debugged is judged by its counts alone.
    this.#rules = { ...rules, times: rules.times && !modules.some((module) => detailOf(module)?.wasDebugged) }
    const baseline = await readBaseline(this.#path)
    if (baseline || this.#mode === 'update') await this.#measureAgain(measured, baseline)
    if (isInterrupted(this.#vitest)) return skipped('the run was interrupted')
    const runs = new Map(measured.map(({ testModule }) => [measure(testModule!)!, testModule!]))
    const sorted = [...runs.keys()].toSorted((a, b) => compare(a.id, b.id))
    if (this.#mode === 'update') return { baselineStatus: await this.#update(sorted) }
    if (!baseline) {
      throw new Error(`There is no baseline at ${this.#path}. Record it with: ${this.#acceptCommand}, and commit it.`)
    }

    const comparison = compareWithBaseline(sorted, baseline, this.#rules)
    const isEnforced = this.#settings.budgets === 'enforce'
    for (const [{ taskIds }, module] of isEnforced ? runs : []) {
      const breaches = comparison.grown.filter(({ id }) => taskIds.has(id)).flatMap(describeChange)
      if (breaches.length) failFile(module, breaches.join('\n'))
    }
    const status = describeCheck(sorted, comparison, { ...this.#rules, isEnforced, command: this.#acceptCommand })
    return { baseline: comparison, baselineStatus: status }
  }

  /**
   * The command that records a new baseline. The environment variable overrides `--update`, so if it is set, the
   * command sets it too.
   */
  get #acceptCommand(): string {
    return this.#settings.baselineMode ? `${BASELINE_VARIABLE}=update npx vitest run` : 'npx vitest run --update'
  }

  async #update(runs: FileRun[]): Promise<BaselineStatus> {
    let status!: BaselineStatus
    await changeBaseline(this.#path, (old) => {
      const update = updateBaseline(runs, old ?? new Map(), this.#rules, (id) => this.#isDeleted(id))
      status = describeUpdate(this.#settings.baseline!.file, old, update)
      return update.baseline
    })
    return status
  }

  /**
   * Runs files again: in a check those with a time that looks slow, and in an update those whose entry is about to
   * change.
   */
  async #measureAgain(specifications: TestSpecification[], baseline: Baseline | undefined): Promise<void> {
    if (!canRunAgain(this.#vitest) || isInterrupted(this.#vitest)) return
    const isUpdate = this.#mode === 'update'
    const suspectsOf = (run: FileRun) => (isUpdate ? [] : suspectsIn(run, baseline?.get(run.id), this.#rules))
    const plan: RerunPlan = {
      isCancelled: () => isInterrupted(this.#vitest),
      needsAnother: (run) =>
        isUpdate
          ? needsAnotherSample(run, baseline?.get(run.id), this.#rules)
          : suspectsOf(run).some(({ isFinal }) => !isFinal),
      toExplain: (run) =>
        suspectsOf(run).flatMap(({ id, what, verdict }) => (verdict === 'slower' && what === 'run time' ? [id] : [])),
      startsCold: (run) => isUpdate || baseline?.get(run.id)?.runMs !== undefined,
    }
    const wanted = specifications.filter(({ testModule }) => plan.needsAnother(measure(testModule!)!))
    if (!wanted.length) return
    const why = isUpdate ? 'to record the usual times' : 'as some times look slow'
    this.#vitest.logger.error(`${PREFIX} Measuring ${plural(wanted.length, 'file')} again for the baseline, ${why}.`)
    for (const specification of wanted) await measureAgain(this.#vitest, specification, plan)
  }

  /**
   * Whether the test file `id` no longer exists. A project that this run does not have may belong to another run, so
   * its files are never taken for deleted.
   */
  #isDeleted(id: string): boolean {
    const prefixOf = ({ name }: TestProject): string => (name ? `|${name}| ` : '')
    const project = this.#vitest.projects.find((each) =>
      each.name ? id.startsWith(prefixOf(each)) : !id.startsWith('|'),
    )
    return project !== undefined && !existsSync(resolve(project.config.root, id.slice(prefixOf(project).length)))
  }
}

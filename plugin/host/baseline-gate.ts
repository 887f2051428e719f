import { existsSync } from 'node:fs'
import { resolve } from 'node:path'
import type { TestModule, TestProject, TestSpecification, Vitest } from 'vitest/node'
import { type FileDetail, WORKER_OPTIONS, type WorkerSettings } from '../protocol.js'
import { type BaselineRules, compareWithBaseline, suspectsIn } from '../report/baseline/compare.js'
import { formatBaseline, readBaseline } from '../report/baseline/file.js'
import { type FileRun, measure } from '../report/baseline/measure.js'
import { updateBaseline } from '../report/baseline/update.js'
import { compare, type Comparison, detailOf, whyUnreadable } from '../report/model.js'
import { writeText } from '../report/outputs/write.js'
import { errorText } from '../text/format.js'
import { adapterFor } from '../vitest/host-adapter.js'
import { beforeRunEnds, isUpdating, runUnreported } from '../vitest/rerun.js'
import type { Settings } from './options.js'

/** Records or checks the baseline in each run. */
export class BaselineGate {
  readonly #vitest: Vitest
  readonly #rules: BaselineRules
  readonly #path: string

  constructor(vitest: Vitest, { file, ...rules }: NonNullable<Settings['baseline']>) {
    this.#vitest = vitest
    // Breakpoints stretch any time.
    this.#rules = { ...rules, times: rules.times && !vitest.config.inspector.enabled }
    this.#path = resolve(vitest.config.root, file)
    beforeRunEnds(vitest, (specifications) => this.#measureAgain(specifications))
  }

  onRunStart(): void {
    this.#askForReference(isUpdating(this.#vitest) ? 'long' : 'short')
  }

  /**
   * Undefined after an update.
   * @throws Error if the baseline is missing or unreadable.
   */
  async onRunEnd(modules: readonly TestModule[], wasInterrupted: boolean): Promise<Comparison | undefined> {
    const runs = modules.flatMap((module) => measure(module) ?? []).toSorted((a, b) => compare(a.id, b.id))
    const isUnmeasured = (module: TestModule): boolean =>
      this.#guards(module.project) && detailOf(module) !== undefined && !detailOf(module)!.reference
    if (this.#vitest.config.mergeReports && modules.some(isUnmeasured)) {
      throw new Error('The blobs were made without the option baseline. Run the shards with it, and merge them again.')
    }
    if (wasInterrupted || !runs.length) return undefined
    const baseline = await readBaseline(this.#path)
    if (isUpdating(this.#vitest)) {
      const updated = updateBaseline(runs, baseline ?? new Map(), this.#rules, (id) => this.#isDeleted(id))
      await writeText(this.#path, formatBaseline(updated)).catch((error: unknown) => {
        throw new Error(
          `Cannot write the baseline ${this.#path}: ${errorText(error)}. Set baseline.file to a file that can be written.`,
        )
      })
      return undefined
    }
    if (baseline) return compareWithBaseline(runs, baseline, this.#rules)
    throw new Error(`There is no baseline at ${this.#path}. Record it with: npx vitest run --update, and commit it.`)
  }

  #guards(project: TestProject): boolean {
    return !adapterFor(this.#vitest.version).holdsBenchmarks?.(project)
  }

  #askForReference(reference: WorkerSettings['reference']): void {
    for (const project of this.#vitest.projects) {
      const settings = Reflect.get(project.getProvidedContext(), WORKER_OPTIONS) as WorkerSettings | undefined
      if (!settings || !this.#guards(project)) continue
      project.provide(WORKER_OPTIONS as never, { ...settings, reference } as never)
    }
  }

  /** A check measures the files that look slow again, and an update those that had a warm start. */
  async #measureAgain(specifications: TestSpecification[]): Promise<void> {
    const baseline = await readBaseline(this.#path).catch(() => undefined) // the end of the run reports that
    const isInDoubt = (run: FileRun): boolean =>
      isUpdating(this.#vitest) ? run.warmStart : suspectsIn(run, baseline?.get(run.id), this.#rules).length > 0
    const details = new Map<string, FileDetail>()
    const suspects = specifications.filter(({ testModule }) => {
      const run = testModule && !whyUnreadable([testModule]) ? measure(testModule) : undefined
      if (!run || !isInDoubt(run)) return false
      details.set(run.id, detailOf(testModule!)!)
      return true
    })
    if (!suspects.length) return
    this.#askForReference('long')
    // One at a time, so that they do not slow each other.
    for (const specification of suspects) {
      await runUnreported(this.#vitest, specification, (module) => {
        const run = measure(module)
        if (run) details.get(run.id)!.measuredAgain = run.first
      }).catch(() => {}) // the comparison says that it was not measured again
    }
  }

  /** A project that this run does not have may be another run's, so its files are never taken for deleted. */
  #isDeleted(id: string): boolean {
    const prefixOf = ({ name }: TestProject): string => (name ? `|${name}| ` : '')
    const project = this.#vitest.projects.find((each) =>
      each.name ? id.startsWith(prefixOf(each)) : !id.startsWith('|'),
    )
    return project !== undefined && !existsSync(resolve(project.config.root, id.slice(prefixOf(project).length)))
  }
}

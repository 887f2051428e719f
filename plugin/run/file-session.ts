import type { Clock } from '../clock/clock.js'
import { isRecompile, type LiveSpan, type SpanInit } from '../clock/span.js'
import { TestFile } from '../clock/test-file.js'
import type { WorkerContext } from '../context.js'
import { FILE_DETAIL, type FileDetail, type WaitedSplit, type WorkerSettings } from '../protocol.js'
import { adapters } from '../sources/sightings.js'
import { createAsyncContext } from '../util/async-context.js'
import { PREFIX, show } from '../util/check.js'
import { formatSite, relativePath, relativeSite, roundMs } from '../util/format.js'
import { notices } from '../util/notices.js'
import { timeOrigin } from '../util/realm.js'
import { hostPathOf } from '../vitest/browser/page.js'
import { type File, type Task, tasksInOrder } from '../vitest/types.js'
import type { Attempt } from './attempt.js'
import { explainHookTimeouts } from './failures.js'
import { Owners } from './owners.js'

function isIgnored({ label, callSite }: SpanInit, { ignore, root }: WorkerSettings): boolean {
  // The paths are made relative to the root, or the name of a folder above the project would match every file.
  const files = (callSite?.files ?? []).map((file) => relativePath(root, hostPathOf(file.replaceAll('\\', '/'), root)))
  return ignore.some((text) => [label, ...files].some((name) => name.includes(text)))
}

/** One test file in its worker: it books each span to its attempt, and writes what the host gets. */
export class FileSession {
  readonly settings: WorkerSettings
  readonly owners: Owners
  readonly testFile: TestFile
  readonly #clock: Clock
  /** Spans that have outlived their owner. */
  readonly #orphans = new Set<LiveSpan>()
  readonly #warmStart: boolean
  #loading: WaitedSplit | undefined

  /** `warmStart` is true if another file has run before this one in the same worker. */
  constructor(file: File, context: WorkerContext, warmStart: boolean) {
    const { settings } = context
    this.settings = settings
    this.#clock = context.clock
    this.#warmStart = warmStart
    this.testFile = new TestFile({
      path: `/${relativePath(settings.root, file.filepath).replace(/^(?:\.\.\/)+/, '')}`,
      findOwner: (timer) => this.owners.find(timer),
      isIgnored: settings.ignore.length ? (init) => isIgnored(init, settings) : undefined,
      keepSources: settings.keepSources,
    })
    const onEnd = this.#onAttemptEnd.bind(this)
    this.owners = new Owners(file, { context, onEnd, createStorage: createAsyncContext })
  }

  /** The file has been collected, and its hooks and tests come next. */
  endLoading(): void {
    const { wall, compile, run, cpuWait } = this.owners.file.timing()
    this.#loading = { wall, compile, run, ...(cpuWait && { cpuWait }) }
  }

  onSpanEnd(span: LiveSpan): void {
    const owner = span.owner as Attempt | undefined
    if (!owner || (owner.ended && !this.#orphans.delete(span))) return
    owner.onSpanEnd(span)
    if (isRecompile(span)) owner.noteRecompile(span.ended!)
    this.#log(span)
  }

  #log(span: LiveSpan): void {
    const time = span.ended?.end ?? this.#clock.advance()
    this.owners
      .latestOf((span.owner as Attempt).task)
      ?.getLog()
      .add(this.#clock.snapshot(span), time)
  }

  #onAttemptEnd(attempt: Attempt, isLast: boolean): void {
    const { task, openSpans } = attempt
    explainHookTimeouts(attempt)
    for (const span of openSpans?.size ? [...openSpans].toReversed() : []) {
      if (span.declared) this.#closeLeak(span, task)
      else this.#orphans.add(span)
    }
    // A later attempt must find `meta` as the user gave it.
    if (attempt.shared || !isLast) return
    // Suites may share the object that the user gave as their meta.
    if (task.type === 'suite') task.meta = { ...task.meta }
    task.meta.compileClock = attempt.timing()
    if (!attempt.parent) Reflect.set(task.meta, FILE_DETAIL, this.#detail())
  }

  #closeLeak(span: LiveSpan, task: Task): void {
    this.#clock.close(span)
    const site = span.callSite?.site
    console.warn(
      `${PREFIX} The span ${show(span.label)}${site ? ` (${formatSite(relativeSite(this.settings.root, site))})` : ''} was still open when ${show(task.name)} ` +
        'ended, so it was closed. Await the compile, or call its end().',
    )
  }

  #detail(): FileDetail {
    for (const span of this.#orphans) this.#log(span)
    this.#orphans.clear()
    const origin = this.owners.file.start
    const detail: FileDetail = {
      version: 1,
      startTime: roundMs(timeOrigin + origin),
      adapters: [...adapters],
      starts: [],
      tasks: {},
      loading: this.#loading,
      coverage: this.settings.coverage || undefined,
      wasDebugged: this.owners.file.context.inspector.isOpen() || this.settings.isDebugging || undefined,
      warmStart: this.#warmStart || undefined,
      sources: this.testFile.sourceTexts?.byFingerprint,
      ...(notices.texts.size > 0 && { notices: [...notices.texts] }),
    }
    for (const [index, task] of tasksInOrder(this.owners.file.task).entries()) {
      const attempt = this.owners.latestOf(task)
      if (attempt?.log) detail.tasks[index] = attempt.log.toDetail(origin, this.settings.root)
      detail.starts.push(attempt ? roundMs(attempt.start - origin) : null)
    }
    return detail
  }
}

import { bus } from '../clock/bus.js'
import { SourceTexts } from '../clock/source-texts.js'
import { isRecompile, type LiveSpan, type SpanInit } from '../clock/span.js'
import { siteContext } from '../platform/call-site.js'
import { inNode } from '../platform/place.js'
import { createAsyncStorage, notices, timeOrigin } from '../platform/realm.js'
import { FILE_DETAIL, type FileDetail, type Reference, type WaitedSplit, type WorkerSettings } from '../protocol.js'
import { adapters } from '../sources/sightings.js'
import { Reflect } from '../text/builtins.js'
import { PREFIX, show } from '../text/check.js'
import { formatSite, relativePath, relativeSite, roundMs } from '../text/format.js'
import { hostPathOf } from '../vitest/page.js'
import type { File, Task } from '../vitest/types.js'
import type { Attempt, FileContext } from './attempt.js'
import { explainHookTimeouts } from './explain.js'
import { Owners } from './owners.js'
import { combine, runReference } from './reference.js'

function isIgnored({ label, callSite }: SpanInit, { ignore, root }: WorkerSettings): boolean {
  // From the root, or a folder above the project would match everything.
  const files = (callSite?.files ?? []).map((file) => relativePath(root, hostPathOf(file.replaceAll('\\', '/'), root)))
  return ignore.some((text) => [label, ...files].some((name) => name.includes(text)))
}

/** The estimate sees only JavaScript's threads. A page always has other processes working for it. */
function missesWaitsSince(time: number, { cpu }: FileContext): boolean {
  if (!cpu?.seesWaits || cpu.missedWorkIn({ from: time, to: bus.ledger.now() })) return true
  return !cpu.seesTeam && (!inNode || adapters.size > 0)
}

/** One test file in its worker: it books each span to its attempt, and writes what the host gets. */
export class FileSession {
  readonly settings: WorkerSettings
  readonly owners: Owners
  /** Spans that have outlived their owner. */
  readonly #orphans = new Set<LiveSpan>()
  readonly #referenceBefore: Reference | undefined
  readonly #warmStart: boolean
  #loading: WaitedSplit | undefined
  /** Under a baseline, the CPU wait that the strict reading does not excuse. */
  readonly #unexcused = new Map<Task | 'loading', number>()

  constructor(file: File, context: FileContext) {
    const { settings } = context
    this.settings = settings
    this.#warmStart = siteContext.testFile !== undefined
    bus.startFile()
    bus.sourceTexts = settings.keepSources ? new SourceTexts() : undefined
    bus.isIgnored = settings.ignore.length ? (init) => isIgnored(init, settings) : undefined
    siteContext.testFile = `/${relativePath(settings.root, file.filepath).replace(/^(?:\.\.\/)+/, '')}`
    this.#referenceBefore = settings.reference && runReference(settings.reference)
    const onEnd = this.#onAttemptEnd.bind(this)
    this.owners = new Owners(file, { context, onEnd, createStorage: createAsyncStorage })
  }

  /** The file has been collected, and its hooks and tests come next. */
  endLoading(): void {
    const { wall, compile, run, cpuWait } = this.owners.file.timing()
    this.#loading = { wall, compile, run, ...(cpuWait && { cpuWait }) }
    this.#noteUnexcused('loading', this.owners.file, this.#loading)
  }

  #noteUnexcused(key: Task | 'loading', { start, context: { cpu } }: Attempt, split: WaitedSplit): void {
    if (this.settings.reference && split.cpuWait)
      this.#unexcused.set(key, roundMs(split.cpuWait - cpu!.strict(start, split).ms))
  }

  onSpanEnd(span: LiveSpan): void {
    const owner = span.owner as Attempt | undefined
    if (!owner || (owner.ended && !this.#orphans.delete(span))) return
    owner.onSpanEnd(span)
    if (isRecompile(span)) owner.noteRecompile(span.ended!)
    this.#log(span)
  }

  #log(span: LiveSpan): void {
    const time = span.ended?.end ?? bus.ledger.advance()
    this.owners
      .latestOf((span.owner as Attempt).task)
      ?.getLog()
      .add(bus.snapshot(span), time)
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
    this.#noteUnexcused(task, attempt, task.meta.compileClock)
    if (!attempt.parent) Reflect.set(task.meta, FILE_DETAIL, this.#detail(task.meta.compileClock))
  }

  #closeLeak(span: LiveSpan, task: Task): void {
    bus.close(span)
    const site = span.callSite?.site
    console.warn(
      `${PREFIX} The span ${show(span.label)}${site ? ` (${formatSite(relativeSite(this.settings.root, site))})` : ''} was still open when ${show(task.name)} ` +
        'ended, so it was closed. Await the compile, or call its end().',
    )
  }

  #detail(timing: WaitedSplit): FileDetail {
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
      unexcused: this.#unexcused.size ? { loading: this.#unexcused.get('loading') } : undefined,
      coverage: this.settings.coverage || undefined,
      warmStart: this.#warmStart || undefined,
      missesWaits: (this.#referenceBefore && missesWaitsSince(origin, this.owners.file.context)) || undefined,
      sources: bus.sourceTexts?.byFingerprint,
      reference:
        this.#referenceBefore && combine(this.#referenceBefore, runReference(this.settings.reference!), timing),
      ...(notices.texts.size > 0 && { notices: [...notices.texts] }),
    }
    const visit = (task: Task): void => {
      const attempt = this.owners.latestOf(task)
      if (attempt?.log) detail.tasks[detail.starts.length] = attempt.log.toDetail(origin, this.settings.root)
      if (this.#unexcused.has(task)) detail.unexcused![detail.starts.length] = this.#unexcused.get(task)
      detail.starts.push(attempt ? roundMs(attempt.start - origin) : null)
      if (task.type === 'suite') task.tasks.forEach(visit)
    }
    visit(this.owners.file.task)
    return detail
  }
}

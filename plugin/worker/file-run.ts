// One test file's run: who is running, who owns each span, and what is sent to the host.
import { bus } from '../clock/bus.js'
import { PREFIX, show } from '../clock/check.js'
import { notices } from '../clock/notices.js'
import { timeOrigin } from '../clock/realm.js'
import type { LiveSpan } from '../clock/span.js'
import { roundMs } from '../clock/text.js'
import { formatSite } from '../clock/trace.js'
import type { File, Task } from '../internals/vitest.js'
import { FILE_DETAIL, type FileDetail, type Site, type Split, type WorkerOptions } from '../protocol.js'
import { adapters } from '../sources/source.js'
import { AsyncOwner } from './async-owner.js'
import { limitOf } from './meta.js'
import { relativePath } from './paths.js'
import { TaskClock } from './task-clock.js'

const parentOf = (task: Task): Task | undefined => (task === task.file ? undefined : (task.suite ?? task.file))

export class FileRun {
  readonly options: WorkerOptions
  readonly asyncOwner = new AsyncOwner()
  readonly #file: TaskClock
  /** Each task's latest attempt. */
  readonly #clocks = new Map<Task, TaskClock>()
  /** Spans that have outlived their owner. */
  readonly #orphans = new Set<LiveSpan>()
  #loading: Split | undefined

  constructor(file: File, options: WorkerOptions) {
    this.options = options
    bus.startFile()
    this.#file = this.start(file)
  }

  /** The file has been collected, and its hooks and tests come next. */
  endLoading(): void {
    const { wall, compile, run } = this.#file.timing()
    this.#loading = { wall, compile, run }
  }

  clockOf(task: Task): TaskClock | undefined {
    return this.#clocks.get(task)
  }

  /** Who the running code belongs to. Undefined once the file is done. */
  findOwner(): TaskClock | undefined {
    const known = this.asyncOwner.get()
    // What a finished task left behind is not the work of the test that is running now.
    const isLeftover = known ? known.ended : this.asyncOwner.mayBeLeftover
    let clock: TaskClock | undefined = known ?? this.#file
    while (clock?.ended) clock = clock.parent
    while (clock?.running.length) {
      if (clock.running.length > 1) this.#endSkipped(clock)
      if (clock.running.length > 1 || isLeftover) {
        return (clock.anyRunning ??= new TaskClock(clock.task, clock, clock.compileTimeout, bus.ledger, true))
      }
      if (!clock.running[0]) break
      clock = clock.running[0]
    }
    return clock
  }

  start(task: Task): TaskClock {
    const outer = parentOf(task)
    const parent = outer && this.#clocks.get(outer)
    if (parent?.running.length) this.#endSkipped(parent)
    const clock = new TaskClock(task, parent, limitOf(task, 'compileTimeout', this.options.compileTimeout), bus.ledger)
    // An earlier attempt's spans stay in the reports, as they do in the file's totals.
    clock.log = this.#clocks.get(task)?.log
    if (clock.log) clock.log.savedFromTimeout = undefined
    this.#clocks.set(task, clock)
    parent?.running.push(clock)
    this.asyncOwner.onStart(clock)
    return clock
  }

  /** With `isLast` false another attempt follows, whose body must find `meta` as the user gave it. */
  end(clock: TaskClock, isLast = true): void {
    if (clock.ended) return
    while (clock.running[0]) this.end(clock.running[0])
    for (const span of clock.openSpans.toReversed()) {
      if (span.declared) this.#closeLeak(span, clock)
      else this.#orphans.add(span)
    }
    const { task, parent } = clock
    if (clock.shared) return clock.end()

    // Suites may share the object that the user gave as their meta.
    if (task.type === 'suite') task.meta = { ...task.meta }
    if (isLast) task.meta.compileClock = clock.timing()
    clock.end()
    this.asyncOwner.onEnd(clock)
    if (!parent) return void Reflect.set(task.meta, FILE_DETAIL, this.#detail())
    parent.running.splice(parent.running.indexOf(clock), 1)
    if (parent.running.length || !parent.anyRunning) return
    this.end(parent.anyRunning)
    parent.anyRunning = undefined
  }

  onSpanStart(span: LiveSpan): void {
    const owner = span.owner as TaskClock | undefined
    owner?.onSpanStart(span)
  }

  onSpanEnd(span: LiveSpan): void {
    const owner = span.owner as TaskClock | undefined
    if (!owner || (owner.ended && !this.#orphans.delete(span))) return
    owner.onSpanEnd(span)
    this.#log(span)
  }

  formatSite(site: Site): string {
    return formatSite(this.#relative(site))
  }

  #relative(site: Site): Site {
    return { ...site, file: relativePath(this.options.root, site.file) }
  }

  #log(span: LiveSpan): void {
    const clock = this.#clocks.get((span.owner as TaskClock).task)
    clock?.getLog().add(span, bus.ledger.shareOf(span), span.end ?? bus.ledger.advance())
  }

  /** Vitest says no more of a test that skips itself or is cancelled. */
  #endSkipped({ running }: TaskClock): void {
    for (const clock of running.filter(({ task }) => task.mode === 'skip')) this.end(clock)
  }

  #closeLeak(span: LiveSpan, { task }: TaskClock): void {
    bus.close(span)
    const site = span.callSite?.site
    console.warn(
      `${PREFIX} The span ${show(span.label)}${site ? ` (${this.formatSite(site)})` : ''} was still open when ${show(task.name)} ` +
        'ended, so it was closed. Await the compile, or call its end().',
    )
  }

  #detail(): FileDetail {
    for (const span of this.#orphans) this.#log(span)
    this.#orphans.clear()
    const origin = this.#file.start
    const detail: FileDetail = {
      version: 1,
      startTime: roundMs(timeOrigin + origin),
      adapters: [...adapters],
      starts: [],
      tasks: {},
      loading: this.#loading,
      ...(notices.texts.size > 0 && { notices: [...notices.texts] }),
    }
    const visit = (task: Task): void => {
      const clock = this.#clocks.get(task)
      if (clock?.log) detail.tasks[detail.starts.length] = clock.log.toDetail(origin, (site) => this.#relative(site))
      detail.starts.push(clock ? roundMs(clock.start - origin) : null)
      if (task.type === 'suite') task.tasks.forEach(visit)
    }
    visit(this.#file.task)
    return detail
  }
}

// What the reports say, in their order. The terminal, Markdown and HTML each draw this one list.
import type { Eager, Site } from '../protocol.js'
import { brief, formatMs, percent, plain, plural } from '../util/format.js'
import { type Findings, type Group, shareOf, TIGHT_BUDGET, type TimedTask } from './analysis.js'
import type { Change } from './model.js'
import { describeBudget } from './outputs/words.js'
import { TIMEOUT_MARGIN, type TimeoutAdvice } from './timeout-advice.js'

/** A test or a file, with a figure or a message. */
export interface TaskRow {
  title: string
  text?: string
  /** What `text` is sorted by, if it is a figure. */
  value?: number
  site?: Site
  /** Whether the row is a test, and so can link to its row in the table of all tests. */
  isTest?: boolean
}

export type Rows =
  | { shape: 'tasks'; column?: string; items: TaskRow[] }
  | { shape: 'changes'; items: Change[] }
  | { shape: 'compiles'; counts: 'compiles' | 'files'; items: Group[] }
  | { shape: 'splits'; items: TimedTask[] }
  | { shape: 'kinds'; items: Findings['kinds'] }

export type Section = Rows & {
  id: string
  heading: string
  /**
   * Where the terminal shows the section. A `verdict` is printed even where the summary is not. A `detail` is not
   * printed, and is left to Vitest's own output and to the report files.
   */
  role: 'verdict' | 'summary' | 'detail'
  /** A verdict's heading in the terminal, where it must stand alone. */
  lead?: string
  /**
   * Whether the section ranks tests. The HTML report shows only the top of a ranking, as its table of tests has them
   * all.
   */
  isRanking?: boolean
  /**
   * Whether the section tells of a test that was saved, or of something to fix. Even a short summary has such a
   * section.
   */
  isNews?: boolean
  /** A note that explains the section's figures. */
  legend?: string
}

/** Everything that a report says. All sentences are plain text, which each output must escape. */
export interface Outline {
  hasFailed: boolean
  /** How the tests ended. */
  result: string
  /** What the baseline did, and what it left unjudged. */
  baseline: { status: string; advice: string | undefined; notices: string[] } | undefined
  total: string
  adapters: string[]
  sections: Section[]
  /** Advice on which timeouts are enough, each with the tasks that need a longer one. */
  advice: { text: string; items: TaskRow[] }[]
  /** Remarks and warnings about the run as a whole. */
  notes: { text: string; isWarning: boolean }[]
}

/** How many rows each section shows, unless the user sets `top`. */
export const USUAL_TOP = 5
const MOST_NAMED = 10
const CHANGE_LEGEND =
  'A time here leaves out the wait for a CPU, and is scaled to the machine that recorded the baseline. One that is over ' +
  "is the median of further runs, with its file alone. So it can differ from the test's time in this run."

function describeResult({ tests, failedFiles, failures, interrupted }: Findings): string {
  const counts = Object.entries(tests).flatMap(([state, count]) => (count ? [`${plural(count, 'test')} ${state}`] : []))
  const unhandled = !failedFiles && failures.length ? [`${plural(failures.length, 'error')} outside the tests`] : []
  const parts = [...(failedFiles ? [`${plural(failedFiles, 'file')} failed`] : []), ...counts, ...unhandled]
  return `${parts.join(', ') || 'No test ran'}.${interrupted ? ' The run was interrupted.' : ''}`
}

function adviceOf({ option, ms, outliers }: TimeoutAdvice): Outline['advice'][number] {
  const enough = `${option}: ${ms} is enough`
  return {
    text: outliers.length
      ? `${enough}, if these have a timeout of their own:`
      : `${enough}: at least ${TIMEOUT_MARGIN}× the slowest run time less CPU wait.`,
    items: outliers.map((task) => ({ title: task.title, text: formatMs(task.ms) })),
  }
}

/** The advice as sentences that name the tasks, for an output that cannot put a list under a sentence. */
export function adviceSentences({ advice }: Pick<Outline, 'advice'>): string[] {
  return advice.map(({ text, items }) => {
    const named = items.slice(0, MOST_NAMED).map((task) => `${brief(task.title)} (${task.text})`)
    if (items.length > named.length) named.push(`and ${items.length - named.length} more`)
    return named.length ? `${text} ${named.join(', ')}.` : text
  })
}

function verdictSections({ failures, warnings, baseline, baselineStatus: status }: Findings): Section[] {
  const titles = (ids: string[] = []): TaskRow[] => ids.map((title) => ({ title }))
  return [
    {
      id: 'failed',
      heading: 'Failed',
      role: 'detail',
      shape: 'tasks',
      column: 'error',
      items: failures.map(({ title, error, site, isTest }) => ({ title, text: error, site, isTest })),
    },
    {
      id: 'over',
      heading: status?.outcome === 'warned' ? 'Over the baseline, not enforced' : 'Over the baseline',
      role: 'verdict',
      lead: status?.text.replace(/\.$/, ''),
      legend: baseline?.grown.some(({ what }) => !what.endsWith('compiles')) ? CHANGE_LEGEND : undefined,
      shape: 'changes',
      items: baseline?.grown ?? [],
    },
    {
      id: 'warnings',
      heading: 'Broken budgets that are not enforced',
      role: 'verdict',
      lead: 'These budgets were broken, and are not enforced',
      shape: 'tasks',
      column: 'breach',
      items: warnings,
    },
    {
      id: 'loosened',
      heading: 'Loosened by the update',
      role: 'verdict',
      lead: 'The update loosened these limits',
      shape: 'changes',
      items: status?.loosened ?? [],
    },
    {
      id: 'dropped',
      heading: 'Dropped by the update',
      role: 'verdict',
      lead: 'The update dropped the limits of these, which are gone',
      shape: 'tasks',
      items: titles(status?.dropped),
    },
    {
      id: 'new',
      heading: 'New tests, not judged',
      role: 'verdict',
      lead: 'These tests are not in the baseline yet, and were not judged',
      shape: 'tasks',
      items: titles(baseline?.newTests),
    },
    { id: 'under', heading: 'Under the baseline', role: 'detail', shape: 'changes', items: baseline?.shrunk ?? [] },
  ]
}

function summarySections(findings: Findings): Section[] {
  const role = 'summary'
  function compiles(id: string, heading: string, items: Group[], counts: 'compiles' | 'files' = 'compiles'): Section {
    return { id, heading, role, shape: 'compiles', counts, items }
  }
  function tasks(id: string, heading: string, column: string, items: TaskRow[]): Section {
    return { id, heading, role, shape: 'tasks', column, items, isNews: id !== 'slowest' }
  }
  const wasted = findings.recompiles.reduce((sum, { ms }) => sum + ms, 0)
  const savedFromTimeout = findings.savedFromTimeout.map(({ title, savedFromTimeout: value }) => ({
    title,
    text: `timeout ${value}ms`,
    value,
  }))
  const savedFromLoad = findings.savedFromLoad.map(({ title, timing: { cpuWait = 0, run } }) => ({
    title,
    text: `waited ${formatMs(cpuWait)} of ${formatMs(run)}`,
    value: cpuWait,
  }))
  const budgets = findings.tightBudgets.map(({ title, budget, of }) => ({
    title,
    text: `${of === 'compile' ? 'compile ' : ''}${describeBudget(budget)}`,
    value: shareOf(budget),
  }))
  const slowest = findings.slowest.map(({ title, timing: { run, cpuWait } }) => ({
    title,
    text: formatMs(run) + (cpuWait ? ` with ${formatMs(cpuWait)} CPU wait` : ''),
    value: run,
  }))
  return [
    { id: 'kinds', heading: 'Compile time by kind', role, shape: 'kinds', items: findings.kinds },
    {
      id: 'splits',
      heading: 'Tests by compile time',
      role,
      isRanking: true,
      shape: 'splits',
      items: findings.byCompileTime,
    },
    compiles('compiles', 'Costliest compiles', findings.costliest),
    { ...compiles('recompiles', `Recompiles wasted ${formatMs(wasted)}`, findings.recompiles), isNews: true },
    compiles('several', 'Compiled in several files', findings.inSeveralFiles, 'files'),
    tasks('saved', 'Saved from a timeout', 'limit', savedFromTimeout),
    tasks('busy', 'Saved from a busy machine', 'CPU wait', savedFromLoad),
    tasks('budgets', `Budgets over ${percent(TIGHT_BUDGET, 1)} used`, 'used', budgets),
    {
      ...tasks('slowest', 'Slowest tests by run time', 'run time', slowest),
      isRanking: true,
    },
  ]
}

function notesOf({ overload, unseen, omittedSpans }: Findings, eager: Eager): Outline['notes'] {
  const warmUp = `${eager === true ? 'Warm' : 'Set `eager: true`, or warm'} them up in precompile().`
  const warnings = unseen.map(
    ({ kind, count, ms }) =>
      `Only ${formatMs(ms)} was credited to ${count} ${kind} compiles, so their time may be unseen. ${warmUp}`,
  )
  if (overload) {
    const share = percent(overload.cpuWait, overload.run)
    warnings.unshift(`The machine was overloaded: tests waited for a CPU for ${share} of their run time.`)
  }
  const omitted = `${plural(omittedSpans, 'span')} omitted from the detail; the totals include them.`
  return [
    ...warnings.map((text) => ({ text, isWarning: true })),
    ...(omittedSpans ? [{ text: omitted, isWarning: false }] : []),
  ]
}

export function outlineOf(findings: Findings, eager: Eager): Outline {
  const { total, baseline, baselineStatus: status, failures, failedFiles, interrupted } = findings
  return {
    hasFailed: failures.length > 0 || failedFiles > 0 || interrupted || status?.outcome === 'error',
    result: describeResult(findings),
    baseline: status && { status: status.text, advice: status.advice, notices: (baseline ?? status).notices ?? [] },
    total: `Compile time is ${formatMs(total.compile)} in ${plural(total.count, 'compile')}, and run time is ${formatMs(total.run)}.`,
    adapters: findings.adapters.map((name) => `GPU: ${plain(name)}`),
    sections: [...verdictSections(findings), ...summarySections(findings)].filter(({ items }) => items.length),
    advice: findings.timeouts.map(adviceOf),
    notes: notesOf(findings, eager),
  }
}

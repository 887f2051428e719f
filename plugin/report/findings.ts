// What the summary points out: which compiles cost most, and which could be saved.
import type { Site, TaskDetail } from '../protocol.js'
import type { FileReport, Report, TaskReport } from './model.js'

export interface Group {
  label: string
  count: number
  ms: number
  site?: Site
}

/** A span, or a group of omitted ones. */
interface Cost extends Group {
  kind: string
  file: string
  fingerprint?: string
  recompile?: true
}

export interface NamedTask {
  title: string
  task: TaskDetail & Pick<TaskReport, 'timing' | 'state'>
}

function costsOfTask({ spans, omitted }: TaskDetail, file: string): Cost[] {
  const kept = spans.map((span) => ({ ...span, file, count: Number(span.counted) }))
  const rest = omitted.map(({ label, ...group }) => {
    // Their sites were not kept. If the kept spans of that label all share one, it is taken to be theirs.
    const [like, ...others] = kept.filter((span) => span.kind === group.kind && span.label === label)
    const site = others.every((span) => span.site?.file === like?.site?.file && span.site?.line === like?.site?.line)
      ? like?.site
      : undefined
    return { ...group, file, label: label ?? `other ${group.kind} compiles`, site }
  })
  return [...kept, ...rest]
}

export function costsOf({ files }: Report): Cost[] {
  return files.flatMap((file) => [file, ...file.suites, ...file.tests].flatMap((task) => costsOfTask(task, file.file)))
}

function groupBy(costs: Cost[], keyOf: (cost: Cost) => unknown[]): Cost[][] {
  const groups = new Map<string, Cost[]>()
  for (const cost of costs) {
    const key = JSON.stringify(keyOf(cost))
    if (!groups.get(key)?.push(cost)) groups.set(key, [cost])
  }
  return [...groups.values()]
}

function total(costs: Cost[]): Group {
  const { label, site } = costs[0]!
  return {
    label,
    site,
    count: costs.reduce((sum, { count }) => sum + count, 0),
    ms: costs.reduce((sum, { ms }) => sum + ms, 0),
  }
}

const byTime = (groups: Group[]): Group[] => groups.toSorted((a, b) => b.ms - a.ms)

export function costliest(costs: Cost[]): Group[] {
  return byTime(groupBy(costs, ({ kind, label, site }) => [kind, label, site?.file, site?.line]).map(total))
}

export function recompiles(costs: Cost[]): Group[] {
  return costliest(costs.filter(({ recompile }) => recompile))
}

/** `count` is the number of files. */
export function inSeveralFiles(costs: Cost[]): Group[] {
  const sources = groupBy(
    costs.filter((cost) => cost.fingerprint && !cost.recompile),
    ({ kind, fingerprint }) => [kind, fingerprint],
  )
  return byTime(
    sources
      .map((same) => ({ ...total(same), count: new Set(same.map(({ file }) => file)).size }))
      .filter(({ count }) => count > 1),
  )
}

const fileTitle = ({ project, file }: FileReport): string => (project ? `|${project}| ${file}` : file)

export function testsOf({ files }: Report): NamedTask[] {
  return files.flatMap((file) => file.tests.map((task) => ({ title: `${fileTitle(file)} > ${task.fullName}`, task })))
}

/** Suites and files stand for their hooks. */
export function hooksOf({ files }: Report): NamedTask[] {
  return files.flatMap((file) => [
    { title: `${fileTitle(file)} (hook)`, task: file },
    ...file.suites.map((task) => ({ title: `${fileTitle(file)} > ${task.fullName} (hook)`, task })),
  ])
}

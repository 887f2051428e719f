// What is printed even where the summary is not: the baseline's verdict, and breaches that were not enforced.
import { PREFIX } from '../../util/check.js'
import { plain } from '../../util/format.js'
import type { Outline, Section } from '../sections.js'
import { describeChange } from './words.js'

/**
 * The most items that are printed, by section id. The limits that an update has loosened or dropped are all printed.
 */
const MOST_LISTED: Record<string, number> = { over: 20, warnings: 20, new: 5 }

/** The lines of each of a section's items: one line, and any further lines that go under it. */
function itemsOf(section: Section): string[][] {
  if (section.shape === 'changes') return section.items.map(describeChange)
  if (section.shape !== 'tasks') return []
  return section.items.map(({ title, text }) => [text === undefined ? plain(title) : `${plain(title)}: ${text}`])
}

function list(section: Section): string[] {
  const items = itemsOf(section)
  const most = MOST_LISTED[section.id] ?? Infinity
  const rest = items.length > most ? [[`and ${items.length - most} more`]] : []
  const lines = [...items.slice(0, most), ...rest].flatMap((item) =>
    item.map((line, index) => (index ? '    ' : '  - ') + line),
  )
  return [`${PREFIX} ${section.lead}:`, ...lines]
}

/** The baseline's verdict comes last, where a reader of a log looks first. */
export function formatVerdicts({ baseline, sections }: Outline): string[] {
  const breaches = sections.find(({ id }) => id === 'over')
  const lines = sections.filter((section) => section.role === 'verdict' && section !== breaches).flatMap(list)
  if (!baseline) return lines
  return [
    ...baseline.notices.map((notice) => `${PREFIX} ${notice}`),
    ...lines,
    ...(breaches ? [...list(breaches), baseline.advice!] : [`${PREFIX} ${baseline.status}`]),
  ]
}

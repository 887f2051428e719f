// What is printed even where the summary is not: the baseline's verdict, and breaches that were not enforced.
import { PREFIX } from '../../text/check.js'
import { plain } from '../../text/format.js'
import type { Findings } from '../analysis.js'
import { ACCEPT, describeChange } from './words.js'

const MOST_LISTED = 20

function list(heading: string, items: string[], most = MOST_LISTED): string[] {
  if (!items.length) return []
  const rest = items.length > most ? [`and ${items.length - most} more`] : []
  return [`${PREFIX} ${heading}`, ...[...items.slice(0, most), ...rest].map((item) => `  - ${item}`)]
}

export function formatVerdicts({ baseline, warnings }: Findings, enforced: boolean): string[] {
  const unenforced = warnings.map(({ title, text }) => `${plain(title)}: ${text}`)
  const lines = list('These budgets were broken, and are not enforced:', unenforced)
  if (!baseline) return lines
  const { grown, newTests, notices } = baseline
  return [
    ...lines,
    ...notices.map((notice) => `${PREFIX} ${notice}`),
    ...list('These tests are not in the baseline yet, and were not judged:', newTests.map(plain), 5),
    ...list(`The baseline is exceeded${enforced ? '' : ', and is not enforced'}:`, grown.map(describeChange)),
    ...(grown.length ? [ACCEPT] : []),
  ]
}

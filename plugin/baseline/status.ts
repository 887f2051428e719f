// The one line that says what the baseline did.
import type { BaselineStatus, Comparison } from '../report/model.js'
import { plain, plural } from '../util/format.js'
import { sumOf } from '../util/numbers.js'
import { type Baseline, formatEntry } from './file.js'
import type { FileRun } from './measure.js'
import type { Update } from './update.js'

const BUSY =
  'The machine was busy, which can slow a test by more than its wait for a CPU. Check these times on a quiet machine.'

export function describeCheck(
  runs: FileRun[],
  { grown, newTests, notices }: Comparison,
  { times, isEnforced, command }: { times: boolean; isEnforced: boolean; command: string },
): BaselineStatus {
  if (grown.length) {
    // If load may explain a breach, the advice is not to update, as that would accept the stretched time too.
    const advice = grown.some(({ underLoad }) => underLoad) ? BUSY : `If that is intended, accept it with: ${command}`
    return isEnforced
      ? { outcome: 'exceeded', text: 'The baseline is exceeded.', advice }
      : { outcome: 'warned', text: 'The baseline is exceeded, and is not enforced.', advice }
  }
  const judged = sumOf(runs, ({ first }) => first.tests.length) - newTests.length
  const scope = `${plural(judged, 'test')} in ${plural(runs.length, 'file')}${times ? '' : ', by their counts alone'}`
  const rest = notices.length || newTests.length ? ', as far as it could judge' : ''
  return { outcome: 'held', text: `The baseline holds for ${scope}${rest}.` }
}

export function describeUpdate(path: string, old: Baseline | undefined, update: Update): BaselineStatus {
  const { baseline, loosened, dropped, notices } = update
  const tests = sumOf([...baseline.values()], (entry) => entry.tests.size)
  const changed = [...new Set([...baseline.keys(), ...(old?.keys() ?? [])])].filter((id) => {
    const [before, after] = [old?.get(id), baseline.get(id)]
    return !before || !after || formatEntry(before) !== formatEntry(after)
  })
  const file = plain(path)
  let text = `The baseline was recorded in ${file}: ${plural(tests, 'test')} in ${plural(baseline.size, 'file')}.`
  if (old) {
    text = changed.length
      ? `The baseline in ${file} was updated for ${plural(changed.length, 'file')}, and ${loosened.length ? `loosens ${plural(loosened.length, 'limit')}` : 'loosens no limit'}.`
      : `The baseline in ${file} is up to date.`
  }
  return { outcome: 'written', text, loosened, dropped, notices }
}

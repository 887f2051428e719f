// Tells a kind that did not compile from a kind that nobody was looking for.
import type { Clock } from '../../clock/clock.js'
import { sourceNames } from '../../sources/table.js'
import { shared } from '../../toolkit/shared.js'
import { PREFIX, show } from '../../util/check.js'

const isSource = (kind: string): boolean => sourceNames().some((name) => name === kind)
/** Short names that differ in a letter, such as glsl and hlsl, are more likely two kinds than a slip. */
const SHORTEST_WITH_WRONG_LETTER = 5

const letters = (kind: string): string => kind.toLowerCase().replace(/[\s_-]/g, '')
const withoutDigits = (kind: string): string => kind.replace(/\d/g, '')

/** Whether two kinds differ only in case, or by one letter that is added, dropped, changed or swapped with the next. */
function isNearMiss(given: string, real: string): boolean {
  const [a, b] = [letters(given), letters(real)]
  if (a === b) return true
  if (!isSource(real) && withoutDigits(a) === withoutDigits(b)) return false
  let at = 0
  while (a[at] === b[at]) at++
  const restsMatch = (skipA: number, skipB: number): boolean => a.slice(at + skipA) === b.slice(at + skipB)
  if (restsMatch(1, 0) || restsMatch(0, 1)) return true
  if (restsMatch(1, 1)) return isSource(real) || a.length >= SHORTEST_WITH_WRONG_LETTER
  return a[at] === b[at + 1] && a[at + 1] === b[at] && restsMatch(2, 2)
}

/** @throws TypeError if an assertion on `kind` would hold only because no span can have that kind. */
export function checkKindIsWatched(clock: Clock, where: string, kind: string, compiled: Iterable<string>): void {
  if (clock.watchedKinds.has(kind) || shared.declaredKinds.has(kind)) return
  if (isSource(kind)) {
    throw new TypeError(
      `${PREFIX} ${where} cannot see the kind ${show(kind)}, as that source is off. Set sources: { ${kind}: true }.`,
    )
  }
  const meant = [...compiled].find((real) => isNearMiss(kind, real))
  if (meant === undefined) return
  throw new TypeError(
    `${PREFIX} ${where} was given the kind ${show(kind)}, which nothing has declared, while ${show(meant)} did compile. ` +
      `Write kind: ${show(meant)}.`,
  )
}

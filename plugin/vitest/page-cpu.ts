// A page cannot read the system's counts, so it asks Vitest's process for them.
import { type Counts, type CpuReader, OWN_THREAD, type Period, type Usage } from '../clock/cpu-wait/reader.js'
import { apartFrom, usageOfRequest } from '../clock/cpu-wait/requests.js'
import { isChromium, now, timeOrigin } from '../platform/realm.js'
import { CPU_CHANNEL, CPU_PATH } from '../protocol.js'
import { connectionOf, type PageApi, serverAsker } from './page.js'

export interface PageCounts extends Counts {
  /** Up to when the counts go, since the Unix epoch. */
  until: number
  seesWaits: boolean
}

/** In ms. A page that is blocked for longer may have missed the news that the machine has become busy. */
const ALWAYS_ASKED = 200
/** In ms. Verdicts that follow each other this closely share an answer. */
const STILL_FRESH = 5

const inPageTime = <T extends Period>(item: T): T => ({
  ...item,
  from: item.from - timeOrigin,
  to: item.to - timeOrigin,
})

/** Only Chromium's pages wait out a compile asleep. */
const markSleeper = (usage: Usage): Usage => ({ ...usage, sleepsSoundly: isChromium && usage.thread === OWN_THREAD })

export function pageCpuReader(page: PageApi, seesTeam: boolean): CpuReader {
  const { session, hot } = connectionOf(page)
  const ask = serverAsker()
  let isContended = true
  let seesWaits = true
  let until = timeOrigin + now()
  let request: Period = { from: -Infinity, to: -Infinity }
  hot.on(CPU_CHANNEL, (news: { isContended: boolean; seesWaits: boolean }) => {
    isContended = news.isContended
    seesWaits = news.seesWaits
  })
  hot.send(CPU_CHANNEL, { session })

  return {
    seesTeam,
    get seesWaits() {
      return seesWaits
    },
    read(time, verdictOn) {
      if (!verdictOn || time - request.to < STILL_FRESH) return undefined
      if (!isContended && verdictOn.to - verdictOn.from < ALWAYS_ASKED) return undefined
      const lastRequest = request
      const from = now()
      const counts = ask<PageCounts>(CPU_PATH, { session, since: until })
      request = { from, to: now() }
      seesWaits = counts?.seesWaits ?? false
      if (!counts) return undefined
      until = counts.until
      const threads = counts.threads
        .flatMap((usage) => apartFrom(lastRequest, markSleeper(inPageTime(usage))))
        .flatMap((usage) => apartFrom(request, usage))
      return { threads: [...threads, usageOfRequest(request)], machine: counts.machine.map(inPageTime) }
    },
  }
}

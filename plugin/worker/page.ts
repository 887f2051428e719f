// The bundle that a test page loads.
import { countCpuWaitInPage } from '../clock/cpu-wait/switch-on.js'
import { siteContext } from '../platform/call-site.js'
import { thread } from '../platform/inspector.js'
import { pageThread } from '../platform/meter-heartbeat.js'
import { pauseBrowserActions } from '../vitest/actions.js'
import { pageCpuReader } from '../vitest/page-cpu.js'
import {
  neighboursOf,
  type PageApi,
  pageInspector,
  pageSourceMaps,
  serverSleeper,
  watchPageTransforms,
} from '../vitest/page.js'
import type { VitestApi } from '../vitest/types.js'
import { install } from './install.js'
import { startCountdown } from './timeouts.js'

export function installInPage(vitest: VitestApi, page: PageApi): Promise<void> {
  return install(vitest, {
    prepare({ settings, findOwner }) {
      siteContext.mapToSource = pageSourceMaps(page, settings.root)
      pageThread.sleep = serverSleeper()
      thread.inspector = pageInspector(page)
      countCpuWaitInPage(pageCpuReader(page, settings.cpu.reader === 'linux'), settings.cpu)
      pauseBrowserActions(page, () => startCountdown(findOwner()))
    },
    neighbours: (project) => neighboursOf(page, project),
    watchTransforms: (_runner, labelOf) => watchPageTransforms(page, labelOf),
  })
}

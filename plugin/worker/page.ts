// The bundle that a test page loads.
import { bus } from '../clock/bus.js'
import { countCpuWaitInPage } from '../cpu/page.js'
import { siteContext } from '../platform/call-site.js'
import { thread } from '../platform/inspector.js'
import { watchPageActivity } from '../sources/activity-page.js'
import { pauseBrowserActions } from '../vitest/actions.js'
import { HostChannel } from '../vitest/channel-page.js'
import { neighboursOf, type PageApi, pageInspector, pageSourceMaps, watchPageTransforms } from '../vitest/page.js'
import type { VitestApi } from '../vitest/types.js'
import type { Attempt } from './attempt.js'
import { install, type Place } from './install.js'
import { startCountdown } from './timeouts.js'

async function pagePlace(page: PageApi): Promise<Place> {
  const host = await HostChannel.connect(page.hot)
  return {
    prepare({ settings, hooks, activity }) {
      siteContext.maps = pageSourceMaps(host, page, settings.root)
      thread.inspector = pageInspector(host)
      watchPageActivity(activity, hooks)
      pauseBrowserActions(host, activity, () => startCountdown(activity.findOwner() as Attempt | undefined))
      return countCpuWaitInPage(bus, activity, settings.cpu, host)
    },
    startFile: (file) => host.call('startFile', { file }),
    neighbours: neighboursOf(host),
    watchTransforms: (_runner, labelOf) => watchPageTransforms(host, labelOf),
  }
}

export const installInPage = (vitest: VitestApi, page: PageApi): Promise<void> => install(vitest, () => pagePlace(page))

// The bundle that a test page loads.
import { WorkerProgress } from '../blocked/progress.js'
import { countCpuWaitInPage } from '../cpu/page.js'
import type { WorkerSettings } from '../protocol.js'
import type { Attempt } from '../run/attempt.js'
import { startCountdown } from '../run/limits.js'
import { watchPageActivity } from '../sources/activity/page.js'
import { abandonWhenTold } from '../vitest/browser/abandon.js'
import { pauseBrowserActions } from '../vitest/browser/actions.js'
import { HostChannel } from '../vitest/browser/channel-page.js'
import {
  neighboursOf,
  type PageApi,
  pageInspector,
  pageSourceMaps,
  pageTrace,
  watchPageImports,
  watchPageTransforms,
} from '../vitest/browser/page.js'
import type { Runner } from '../vitest/runner.js'
import type { VitestApi } from '../vitest/types.js'
import { install, type Place } from './worker.js'

async function pagePlace(page: PageApi, settings: WorkerSettings): Promise<Place> {
  const host = await HostChannel.connect(page.hot)
  const canTrace = settings.sources.wasm && settings.tracesPages
  const progress = new WorkerProgress((message) => host.tell('progress', message))
  let currentRunner: Runner | undefined
  abandonWhenTold(host, () => currentRunner)
  return {
    progress,
    openTrace: (clock) => (canTrace ? pageTrace(clock, host) : undefined),
    watchImports: ({ clock, activity, cpu }) =>
      watchPageImports(clock, host, activity, (intervals) => cpu!.whileFree(intervals, { byCpuTime: true })),
    inspector: pageInspector(host),
    sourceMaps: pageSourceMaps(host, page, settings.root),
    prepare(clock, activity, hooks) {
      watchPageActivity(activity, hooks)
      pauseBrowserActions(host, activity, () => startCountdown(activity.findOwner() as Attempt | undefined))
      return countCpuWaitInPage(clock, activity, settings.cpu, host)
    },
    startFile(file, context, runner) {
      host.listen()
      currentRunner = runner
      progress.startFile(context, file)
      return host.call('startFile', { file: file.filepath })
    },
    neighbours: neighboursOf(host),
    watchTransforms: (clock, _runner, labelOf) => watchPageTransforms(clock, host, labelOf),
  }
}

export const installInPage = (vitest: VitestApi, page: PageApi): Promise<void> =>
  install(vitest, (settings) => pagePlace(page, settings))

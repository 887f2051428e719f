// Lets a page use V8's profiler, which only the DevTools protocol can do, and read source maps.
import type { TestProject } from 'vitest/node'
import type { PageServer } from './channel-server.js'

const ALLOWED = /^Profiler\.(?:enable|start|stop)$/

/** The gate that Vitest has for its own `cdp()`. In 4.1 the browser's server has a setting of its own. */
export function allowsDevTools({ config, vitest }: TestProject): boolean {
  const apis = [config, vitest.config].flatMap(
    ({ api, browser }) => [api, browser.api] as ({ allowExec?: boolean } | undefined)[],
  )
  return apis.every((api) => api?.allowExec !== false)
}

export function serveInspector(server: PageServer): void {
  server.handle('inspect', async ({ method }, page) => {
    const devTools = ALLOWED.test(method) && allowsDevTools(page.project) ? await page.devTools() : undefined
    return devTools?.send(method)
  })
  // Only the map of a module that has been served is given, so no other file can be read this way.
  server.handle('sourceMap', async ({ url }) => {
    const { moduleGraph } = server.vite.environments.client
    return (await moduleGraph.getModuleByUrl(decodeURI(url)))?.transformResult?.map ?? null
  })
}

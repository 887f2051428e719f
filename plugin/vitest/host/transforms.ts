// Vite keeps the transforms that are under way in each environment's private `_pendingRequests`, by their URLs. See
// packages/vite/src/node/server/transformRequest.ts in Vite.
import type { TestProject } from 'vitest/node'
import { plain, relativePath } from '../../util/format.js'

function pendingRequestsOf({ vite, browser }: TestProject): Map<string, unknown>[] {
  const servers = new Set([vite, browser?.vite ?? vite])
  const environments = [...servers].flatMap((server) => Object.values(server.environments))
  return environments.map((each): unknown => Reflect.get(each, '_pendingRequests')).filter((map) => map instanceof Map)
}

export function pendingTransformsOf(project: TestProject): string[] {
  const urls = pendingRequestsOf(project).flatMap((requests) => [...requests.keys()])
  const { root } = project.config
  const pathOf = (url: string): string =>
    url.startsWith('/@fs/') || url.startsWith(root)
      ? relativePath(root, url.replace('/@fs', ''))
      : url.replace(/^\//, '')
  // A module's query may hold a secret.
  return [...new Set(urls.map((url) => plain(pathOf(url.replace(/\?.*/s, '')))))]
}

/** Vite would wait for a stuck transform as it closes, and would give it to the next run in watch mode. */
export function forgetPendingTransforms(project: TestProject): void {
  for (const requests of pendingRequestsOf(project)) requests.clear()
}

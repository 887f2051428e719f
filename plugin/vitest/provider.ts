import type { TestProject } from 'vitest/node'

/** Calls back with the browser provider as soon as it is made, and before it launches a browser. */
export function whenProviderIsMade(
  { config: { browser } }: TestProject,
  callback: (provider: object, project: TestProject) => void,
): void {
  const { provider } = browser
  if (!provider) return
  browser.provider = {
    ...provider,
    providerFactory(project) {
      const made = provider.providerFactory(project)
      callback(made, project)
      return made
    },
  }
}

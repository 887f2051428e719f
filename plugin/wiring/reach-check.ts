// A global set-up, added when the plugin's config has `projects`. It runs even if the plugin reaches none of them.
import { relative, resolve } from 'node:path'
import type { TestProject } from 'vitest/node'
import { WORKER_OPTIONS } from '../protocol.js'
import { PREFIX, show } from '../util/check.js'
import { plain } from '../util/format.js'

const CHECKED = Symbol.for('vitest-compile-clock.reach-checked')

export function setup({ vitest }: TestProject): void {
  if (CHECKED in vitest.config) return
  Object.defineProperty(vitest.config, CHECKED, {})
  const missed = vitest.projects.filter((project) => !(WORKER_OPTIONS in project.getProvidedContext()))
  if (!missed.length) return
  vitest.logger.warn(
    [
      `${PREFIX} The plugin does not reach ${missed.length > 1 ? 'these projects' : 'this project'}, so timeouts do not pause there:`,
      ...missed.map((project) => `${show(project.name)}: ${howToReach(project)}`),
    ].join(missed.length > 1 ? '\n  ' : ' '),
  )
}

/** `extends` is an option of projects that are written inline. One that a glob found reads only its own config. */
function howToReach({ vitest, vite, config }: TestProject): string {
  const { root, projects } = vitest.config
  const { configFile } = vite.config
  if (configFile && configFile !== vitest.vite.config.configFile) {
    return `add \`plugins: [compileClock()]\` to ${plain(relative(root, configFile))}.`
  }
  const rootOf = (entry: object): string => {
    const { test, root: own } = entry as { root?: string; test?: { root?: string } }
    return resolve(root, test?.root ?? own ?? '')
  }
  return projects?.some((entry) => typeof entry !== 'string' && rootOf(entry) === resolve(config.root))
    ? 'give it `extends: true`, or its own `plugins: [compileClock()]`.'
    : `put a Vitest config with \`plugins: [compileClock()]\` in ${plain(relative(root, config.root) || '.')}.`
}

// A global set-up, added when the plugin's config has `projects`. It runs even if the plugin reaches none of them.
import type { TestProject } from 'vitest/node'
import { PREFIX, show } from '../clock/check.js'
import { WORKER_OPTIONS } from '../protocol.js'

const CHECKED = Symbol.for('vitest-compile-clock.reach-checked')

export function setup({ vitest }: TestProject): void {
  if (CHECKED in vitest.config) return
  Object.defineProperty(vitest.config, CHECKED, {})
  const missed = vitest.projects.filter((project) => !(WORKER_OPTIONS in project.getProvidedContext()))
  if (!missed.length) return
  vitest.logger.warn(
    `${PREFIX} The plugin does not reach ${missed.length > 1 ? 'these projects' : 'this project'}, so timeouts do not pause there: ` +
      `${missed.map(({ name }) => show(name)).join(', ')}. Give each \`extends: true\`, or its own \`plugins: [compileClock()]\`.`,
  )
}

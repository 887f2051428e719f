import { onTestFinished, vi } from 'vitest'
import { start } from './project.js'

/** Starts Vitest in watch mode. The function returned waits for that many runs, and gives each one's output. */
export function watch(project) {
  const { child, result, done } = start(process.execPath, [project.bin, '--watch', '--reporter=verbose'], {
    cwd: project.root,
  })
  onTestFinished(() => (child.kill(), done))
  const runs = () => result.stdout.match(/[^]*?\n +Compile {2}.*\n/g) ?? []
  return Object.assign((count) => vi.waitUntil(() => runs().length >= count && runs(), 120_000), { result })
}

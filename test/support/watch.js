import { onTestFinished, vi } from 'vitest'
import { start } from './project.js'

/** Starts Vitest in watch mode. The function returned waits for that many runs, and gives each one's output. */
export function watch(project) {
  // Vitest listens for keys only on a terminal.
  const asTerminal = 'data:text/javascript,Object.assign(process.stdin, { isTTY: true, setRawMode() {} })'
  const args = ['--import', asTerminal, project.bin, '--watch', '--reporter=verbose']
  const { child, result, done } = start(process.execPath, args, { cwd: project.root })
  onTestFinished(() => (child.kill(), done))
  const runs = () => result.stdout.match(/[^]*?(?:Waiting|Watching) for file changes/g) ?? []
  return Object.assign((count) => vi.waitUntil(() => runs().length >= count && runs(), 120_000), {
    result,
    press: (key) => child.stdin.write(key),
  })
}

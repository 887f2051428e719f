// Puts what a test was waiting for into words. No argument, path, query or header is shown, as any may be a secret.
import { originOf, type Pending } from '../sources/activity/activity.js'
import { files } from '../util/files.js'
import { formatLine, formatMs, plain, relativePath, relativeSite } from '../util/format.js'
import { nodeApi } from '../util/node-api.js'

/** The first argument that is no flag, if it is a file of the project. `fork` puts the worker's `execArgv` first. */
function scriptAmong(args: string[], root: string): string | undefined {
  const { execArgv } = nodeApi!.process
  const own = execArgv.every((flag, at) => flag === args[at]) ? args.slice(execArgv.length) : args
  const first = own.find((arg) => !arg.startsWith('-'))
  const path = first && nodeApi!.resolve(root, first)
  if (!path || !files!.existsSync(path)) return undefined
  const script = relativePath(root, path)
  return script === path || script.startsWith('../') ? undefined : script
}

/** All that a message shows of a child process. */
export function describeCommand(program: string, args: string[], root: string): string {
  return plain([nodeApi!.basename(program), scriptAmong(args, root)].filter(Boolean).join(' '))
}

function nameOfPoll(callback: () => void): string {
  if (String(callback).includes('Timed out in waitFor.')) return "Testing Library's waitFor"
  return { handleTimeout: 'vi.waitFor', onReject: 'vi.waitUntil' }[callback.name] ?? 'expect.poll'
}

function nameOf(pending: Pending, root: string): string {
  switch (pending.is) {
    case 'child process': {
      const { program, args, blockedFor } = pending
      return `child process${blockedFor ? `, for ${formatMs(blockedFor)}` : ''}: ${describeCommand(program, args, root)}`
    }
    case 'Worker':
    case 'animation frame':
      return pending.is
    case 'import':
      return 'dynamic import'
    case 'connection':
      return `connection to ${plain(pending.to)}`
    case 'request':
      return `request: ${plain(pending.method)} ${plain(originOf(pending.url))}`
    case 'action':
      return `browser action: ${plain(pending.name)}`
    case 'GPU call':
      return `the GPU process's answer to ${pending.name}()`
    case 'poll':
      return nameOfPoll(pending.callback)
  }
}

export function describePending(pending: Pending, root: string): string {
  const site = pending.callSite?.site
  return nameOf(pending, root) + (site ? ` at ${formatLine(relativeSite(root, site))}` : '')
}

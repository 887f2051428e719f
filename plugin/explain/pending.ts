// Puts what a test was waiting for into words. No argument, path, query or header is shown, as any may be a secret.
import type { Runtime } from 'node:inspector'
import { INSPECTED } from '../protocol.js'
import type { Pending } from '../sources/activity/activity.js'
import { brief, errorText, formatLine, formatMs, plain, relativePath, relativeSite } from '../util/format.js'
import type { Inspector } from '../util/inspector.js'
import { files } from '../util/files.js'
import { builtin } from '../util/realm.js'

/** The first argument that is no flag, if it is a file of the project. `fork` puts Vitest's own flags first. */
function scriptAmong(args: string[], root: string): string | undefined {
  const { execArgv } = builtin!('process')
  const own = execArgv.every((flag, at) => flag === args[at]) ? args.slice(execArgv.length) : args
  const first = own.find((arg) => !arg.startsWith('-'))
  const path = first && builtin!('path').resolve(root, first)
  if (!path || !files!.existsSync(path)) return undefined
  const script = relativePath(root, path)
  return script === path || script.startsWith('../') ? undefined : script
}

/** All that a message shows of a child process. */
export function describeCommand(program: string, args: string[], root: string): string {
  return plain([builtin!('path').basename(program), scriptAmong(args, root)].filter(Boolean).join(' '))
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
      return `request: ${plain(pending.method)} ${plain(pending.origin)}`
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
  const line = nameOf(pending, root) + (site ? ` at ${formatLine(relativeSite(root, site))}` : '')
  if (pending.is !== 'poll' || pending.lastError === undefined) return line
  const [error = ''] = errorText(pending.lastError).trim().split('\n')
  return `${line}, whose last error was: ${brief(error)}`
}

/** `waitFor` keeps its last error in a variable that its timer's callback can see, and so can the inspector. */
export async function findLastError(inspector: Inspector, callback: () => void): Promise<string | undefined> {
  async function membersOf(
    object: Runtime.RemoteObject | undefined,
  ): Promise<{ name: string; value?: Runtime.RemoteObject }[]> {
    const request = { objectId: object?.objectId, ownProperties: true }
    const found = await inspector.send<Runtime.GetPropertiesReturnType>('Runtime.getProperties', request)
    return [...(found?.result ?? []), ...(found?.internalProperties ?? [])]
  }
  const member = async (
    object: Runtime.RemoteObject | undefined,
    wanted: string,
  ): Promise<Runtime.RemoteObject | undefined> =>
    object?.objectId ? (await membersOf(object)).find(({ name }) => name === wanted)?.value : undefined

  Reflect.set(inspector.mainRealm(), INSPECTED, callback)
  const found = await inspector.send<Runtime.EvaluateReturnType>('Runtime.evaluate', { expression: INSPECTED })
  Reflect.deleteProperty(inspector.mainRealm(), INSPECTED)
  const closure = await member(await member(found?.result, '[[Scopes]]'), '0')
  const error = await member(closure, 'lastError')
  const message: unknown = (await member(error, 'message'))?.value ?? error?.value
  return typeof message === 'string' ? message : undefined
}

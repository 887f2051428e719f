// Puts what a test was waiting for into words.
import type { Runtime } from 'node:inspector'
import { thread } from '../../platform/inspector.js'
import { builtin } from '../../platform/realm.js'
import { INSPECTED } from '../../protocol.js'
import type { Pending } from '../../sources/started.js'
import { Reflect } from '../../text/builtins.js'
import { errorText, formatLine, formatMs, plain, relativeSite } from '../../text/format.js'

const LONGEST = { command: 80, error: 200 }

function cut(text: string, most: number): string {
  return plain(text.length > most ? `${text.slice(0, most)}…` : text)
}

/** `fork` hands Vitest's flags on, which would leave no room for the script. */
function withoutInheritedFlags(args: string[]): string[] {
  const { execArgv } = builtin!('process')
  return execArgv.every((flag, at) => flag === args[at]) ? args.slice(execArgv.length) : args
}

/** A shell's command may begin with variables, and an environment is never shown. */
function describeCommand([program = '', ...args]: string[], root: string): string {
  const line = [program.replace(/.*[\\/]/, ''), ...withoutInheritedFlags(args)].join(' ').replaceAll(`${root}/`, '')
  return cut(line.replace(/\b([A-Z_][A-Z\d_]*)=(?:"[^"]*"|'[^']*'|\S*)/g, '$1=…'), LONGEST.command)
}

/** A password or a query may be a secret. */
const describeUrl = (url: string): string =>
  cut(url.replace(/\/\/[^/]*@/, '//').replace(/[?#].*/s, ''), LONGEST.command)

function nameOfPoll(callback: () => void): string {
  if (String(callback).includes('Timed out in waitFor.')) return "Testing Library's waitFor"
  return { handleTimeout: 'vi.waitFor', onReject: 'vi.waitUntil' }[callback.name] ?? 'expect.poll'
}

export function describePending(pending: Pending, root: string): string {
  switch (pending.is) {
    case 'child process':
      return `child process: ${describeCommand(pending.command, root)}`
    case 'blocking child process':
      return `child process, for ${formatMs(pending.ms)}: ${describeCommand(pending.command, root)}`
    case 'Worker':
      return 'Worker'
    case 'connection':
      return `connection to ${describeUrl(pending.to)}`
    case 'request':
      return `request: ${plain(pending.method)} ${describeUrl(pending.url)}`
    case 'action':
      return `browser action: ${cut(pending.name.replace('__vitest_', ''), LONGEST.error)}`
    case 'GPU call':
      return `the GPU process's answer to ${pending.name}()`
    case 'poll': {
      const { callback, callSite, lastError } = pending
      const place = callSite.site ? ` at ${formatLine(relativeSite(root, callSite.site))}` : ''
      const error =
        lastError === undefined
          ? ''
          : `, whose last error was: ${cut(errorText(lastError).trim().split('\n')[0]!, LONGEST.error)}`
      return nameOfPoll(callback) + place + error
    }
  }
}

/** `waitFor` keeps its last error in a variable that its timer's callback can see, and so can the inspector. */
export async function findLastError(callback: () => void): Promise<string | undefined> {
  const { inspector } = thread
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

// A page's heap snapshot is taken and read in Vitest's process. The page stands at a breakpoint meanwhile, so that the
// test does not move on. The page gets only what was found.
import type { Awaits } from '../protocol.js'
import type { DevTools } from '../util/inspector.js'
import { Page, PageServer } from '../vitest/browser/channel-server.js'
import { allowsDevTools } from '../vitest/browser/inspector-server.js'
import { type Connection, connectionOf } from '../vitest/browser/provider.js'
import { awaitsInSnapshot, isHeapTooLarge } from './snapshot.js'

function devToolsOver(connection: Connection): DevTools {
  return {
    send: <T>(method: string, parameters?: object) => connection.send<T>(method, parameters).catch(() => undefined),
    on: (event, listener) => (connection.on(event, listener), () => connection.off(event, listener)),
  }
}

export function serveSnapshots(server: PageServer, addLookTime: (ms: number) => number): void {
  const finishers = new WeakMap<Page, () => Promise<Awaits | undefined>>()
  server.handle('addLookTime', ({ ms }) => addLookTime(ms))
  server.handle('expectBreakpoint', async ({ marker }, page) => {
    const connection = allowsDevTools(page.project) ? await connectionOf(page.project, page.session) : undefined
    if (!connection) return false
    const devTools = devToolsOver(connection)
    if (await isHeapTooLarge(devTools)) return 'too large'
    let found: ReturnType<typeof awaitsInSnapshot> | undefined
    // Switching the debugger off lets the page go on.
    const onPause = (): unknown =>
      (found = awaitsInSnapshot(devTools, marker).finally(() => devTools.send('Debugger.disable')))
    connection.on('Debugger.paused', onPause)
    finishers.set(page, async () => {
      connection.off('Debugger.paused', onPause)
      await devTools.send('Debugger.disable')
      return found
    })
    return (await devTools.send('Debugger.enable')) !== undefined
  })
  server.handle('readAwaits', (_, page) => finishers.get(page)?.())
}

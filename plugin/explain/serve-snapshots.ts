// A page's heap snapshot is taken and read in Vitest's process. The page stands at a breakpoint meanwhile, so that the
// test does not move on. The page gets only what was found.
import type { Awaits } from '../protocol.js'
import { Page, PageServer } from '../vitest/browser/channel-server.js'
import { allowsDevTools } from '../vitest/browser/inspector-server.js'
import { awaitsInSnapshot, isHeapTooLarge } from './snapshot.js'

export function serveSnapshots(server: PageServer, addLookTime: (ms: number) => number): void {
  const finishers = new WeakMap<Page, () => Promise<Awaits | undefined>>()
  server.handle('addLookTime', ({ ms }) => addLookTime(ms))
  server.handle('expectBreakpoint', async ({ marker }, page) => {
    const devTools = allowsDevTools(page.project) ? await page.devTools() : undefined
    if (!devTools) return false
    if (await isHeapTooLarge(devTools)) return 'too large'
    let found: ReturnType<typeof awaitsInSnapshot> | undefined
    // Switching the debugger off lets the page go on.
    const onPause = (): unknown =>
      (found = awaitsInSnapshot(devTools, marker).finally(() => devTools.send('Debugger.disable')))
    const stopListening = devTools.on('Debugger.paused', onPause)
    finishers.set(page, async () => {
      stopListening()
      await devTools.send('Debugger.disable')
      return found
    })
    return (await devTools.send('Debugger.enable')) !== undefined
  })
  server.handle('readAwaits', (_, page) => finishers.get(page)?.())
}

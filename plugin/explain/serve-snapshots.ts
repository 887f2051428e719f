// A page's heap snapshot is taken and read in Vitest's process. The page gets only what was found in it.
import { PageServer } from '../vitest/browser/channel-server.js'
import { allowsDevTools } from '../vitest/browser/inspector-server.js'
import { connectionOf } from '../vitest/browser/provider.js'
import { awaitsInSnapshot, type DevTools } from './snapshot.js'

export function serveSnapshots(server: PageServer, addLookTime: (ms: number) => number): void {
  server.handle('addLookTime', ({ ms }) => addLookTime(ms))
  server.handle('findAwaits', async ({ marker }, page) => {
    const connection = allowsDevTools(page.project) ? await connectionOf(page.project, page.session) : undefined
    if (!connection) return undefined
    const devTools: DevTools = {
      send: <T>(method: string, parameters?: object) => connection.send<T>(method, parameters).catch(() => undefined),
      onSnapshotChunk(listener) {
        const onChunk = ({ chunk }: { chunk: string }): void => listener(chunk)
        connection.on('HeapProfiler.addHeapSnapshotChunk', onChunk)
        return () => connection.off('HeapProfiler.addHeapSnapshotChunk', onChunk)
      },
    }
    return awaitsInSnapshot(devTools, marker)
  })
}

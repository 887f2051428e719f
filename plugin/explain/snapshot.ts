// Takes a heap snapshot through V8's inspector, and reads from it where a test is waiting. It is never written anywhere.
import type { Runtime } from 'node:inspector'
import type { Awaits } from '../protocol.js'
import { hasSource, isLibrary } from '../util/call-site.js'
import { findChain, type HeapSnapshot } from './heap-graph.js'

/** In bytes. Taking and reading a snapshot of this much takes about 3 s. */
const LARGEST_HEAP = 100e6
/** Each costs a page 30 ms. */
const MOST_LOOKED_UP = 8

export interface DevTools {
  send<T>(this: void, method: string, parameters?: object): Promise<T | undefined>
  /** The function returned stops the listening. */
  onSnapshotChunk(this: void, listener: (chunk: string) => void): () => unknown
}

async function positionOf({ send }: DevTools, id: number): Promise<{ line: number; column: number } | undefined> {
  const request = { objectId: String(id), objectGroup: 'compile-clock' }
  const found = await send<{ result: Runtime.RemoteObject }>('HeapProfiler.getObjectByHeapObjectId', request)
  const members = await send<Runtime.GetPropertiesReturnType>('Runtime.getProperties', {
    objectId: found?.result.objectId,
    ownProperties: true,
  })
  const valueOf = (wanted: string): unknown =>
    members?.internalProperties?.find(({ name }) => name === wanted)?.value?.value
  const location = valueOf('[[GeneratorLocation]]') as { lineNumber: number; columnNumber: number } | undefined
  if (!location || valueOf('[[GeneratorState]]') !== 'suspended') return undefined
  return { line: location.lineNumber + 1, column: location.columnNumber + 1 }
}

async function takeSnapshot({ send, onSnapshotChunk }: DevTools): Promise<HeapSnapshot> {
  const chunks: string[] = []
  const stop = onSnapshotChunk((chunk) => chunks.push(chunk))
  await send('HeapProfiler.takeHeapSnapshot').finally(stop)
  return JSON.parse(chunks.join('')) as HeapSnapshot
}

/** `room` is the largest heap, in bytes, whose snapshot fits in memory. The event loop may turn meanwhile. */
export async function isHeapTooLarge({ send }: DevTools, room = Infinity): Promise<boolean> {
  const isOver = async (): Promise<boolean> =>
    ((await send<{ usedSize: number }>('Runtime.getHeapUsage'))?.usedSize ?? 0) > Math.min(LARGEST_HEAP, room)
  return (await isOver()) && (await send('HeapProfiler.collectGarbage').then(isOver))
}

/** Undefined if nothing can be said. */
export async function awaitsInSnapshot(devTools: DevTools, marker: string): Promise<Awaits | undefined> {
  try {
    const chain = findChain(await takeSnapshot(devTools), marker)
    if (!chain) return undefined
    const { suspended, ...rest } = chain
    const users = suspended.filter(({ script }) => hasSource(script) && !isLibrary(script))
    // The outermost ones hold the test's own line.
    const wanted = users.filter((_, at) => at < MOST_LOOKED_UP - 2 || at >= users.length - 2)
    const frames = suspended.map(async (each) => ({
      name: each.name,
      script: each.script,
      position: wanted.includes(each) ? await positionOf(devTools, each.id) : undefined,
    }))
    return { ...rest, frames: await Promise.all(frames) }
  } catch {
    return undefined
  } finally {
    await devTools.send('Runtime.releaseObjectGroup', { objectGroup: 'compile-clock' })
    // Or V8 would go on following each object that it moves, which slows later tests.
    await devTools.send('HeapProfiler.disable')
  }
}

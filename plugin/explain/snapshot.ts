// Takes a heap snapshot through V8's inspector, and reads from it where a test is waiting. The snapshot stays in
// memory. An `await`'s position comes from the generator's internal property `[[GeneratorLocation]]`.
import type { Runtime } from 'node:inspector'
import type { Awaits } from '../protocol.js'
import { hasSource, isLibrary } from '../util/call-site.js'
import type { DevTools } from '../util/inspector.js'
import { Patches } from '../util/patch.js'
import { timers } from '../util/realm.js'
import { findChain, type HeapSnapshot, type Suspended } from './heap-graph.js'

/** Taking and reading a snapshot of this many bytes, or of this many objects, takes up to 3 s. */
const LARGEST_HEAP = { bytes: 100e6, objects: 750_000 }
/** In bytes. Few objects are smaller, so a heap under this size times `LARGEST_HEAP.objects` needs no counting. */
const SMALL_OBJECT = 32
/** In ms. V8 sends its count within some 50, and an engine that has no such event never does. */
const LONGEST_COUNT = 2000
/** The most functions whose position is looked up. Each look-up costs a page 30 ms. */
const MOST_LOOKED_UP = 8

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

async function takeSnapshot({ send, on }: DevTools): Promise<HeapSnapshot> {
  const chunks: string[] = []
  const stop = on<{ chunk: string }>('HeapProfiler.addHeapSnapshotChunk', ({ chunk }) => chunks.push(chunk))
  await send('HeapProfiler.takeHeapSnapshot').finally(stop)
  return JSON.parse(chunks.splice(0).join('')) as HeapSnapshot
}

/** A snapshot cannot be cancelled, and its time grows with the objects. Counting them takes a tenth as long. */
async function countObjects({ send, on }: DevTools): Promise<number> {
  const patches = new Patches()
  try {
    await send('HeapProfiler.startTrackingHeapObjects')
    return await new Promise((resolve) => {
      const timer = timers.setTimeout(() => resolve(Infinity), LONGEST_COUNT)
      patches.add(() => timers.clearTimeout(timer))
      // Each triple is a period's index, its objects and their bytes, and the first period has the whole heap.
      patches.add(
        on<{ statsUpdate: number[] }>('HeapProfiler.heapStatsUpdate', (data) => resolve(data.statsUpdate[1]!)),
      )
    })
  } finally {
    patches.undo()
    await send('HeapProfiler.disable')
  }
}

/** `room` is the largest heap, in bytes, whose snapshot fits in memory. The event loop may turn meanwhile. */
export async function isHeapTooLarge(devTools: DevTools, room = Infinity): Promise<boolean> {
  const { send } = devTools
  const readBytes = async (): Promise<number> =>
    (await send<{ usedSize: number }>('Runtime.getHeapUsage'))?.usedSize ?? 0
  const surelySmall = Math.min(room, SMALL_OBJECT * LARGEST_HEAP.objects)
  if ((await readBytes()) < surelySmall) return false
  await send('HeapProfiler.collectGarbage')
  const bytes = await readBytes()
  if (bytes < surelySmall) return false
  return bytes > Math.min(room, LARGEST_HEAP.bytes) || (await countObjects(devTools)) > LARGEST_HEAP.objects
}

/** Takes a snapshot, and finds the suspended functions that `marker` asks for. Undefined if that fails. */
export async function awaitsInSnapshot(devTools: DevTools, marker: string): Promise<Awaits | undefined> {
  try {
    const chain = findChain(await takeSnapshot(devTools), marker)
    if (!chain) return undefined
    const { suspended, modules, ...rest } = chain
    const isUsers = ({ script }: Suspended): boolean => hasSource(script) && !isLibrary(script)
    const users = suspended.filter(isUsers)
    // The two outermost functions are always looked up, as they hold the test's own line.
    const wanted = users.filter((_, at) => at < MOST_LOOKED_UP - 2 || at >= users.length - 2)
    const locate = async (each: Suspended): Promise<Awaits['frames'][number]> => ({
      name: each.name,
      script: each.script,
      position: wanted.includes(each) ? await positionOf(devTools, each.id) : undefined,
    })
    const ownModules = modules.filter(isUsers)
    wanted.push(...ownModules)
    const waitingModules = (await Promise.all(ownModules.map(locate))).filter(({ position }) => position)
    return { ...rest, frames: [...waitingModules, ...(await Promise.all(suspended.map(locate)))] }
  } catch {
    return undefined
  } finally {
    await devTools.send('Runtime.releaseObjectGroup', { objectGroup: 'compile-clock' })
    // Otherwise V8 would go on following each object that it moves, which slows later tests.
    await devTools.send('HeapProfiler.disable')
  }
}

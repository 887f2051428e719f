// Work that has been handed to a GPU and may not be done. Sources report it; budgets wait for it.
import { shared } from './realm.js'

export interface GpuWork {
  /** The mark that was current when work was last added. */
  mark: number
  /** It is compiles that a browser's GPU process has yet to get through, not execution. */
  readonly compiles?: boolean
  /** Resolves when the work so far is done. It must hold the device or context weakly. */
  finish(): Promise<unknown> | undefined
}

const state = shared('gpu-work', () => ({ mark: 1, unfinished: new Set<GpuWork>() }))

/** Called for every submit and draw, so it does next to nothing. */
export function addGpuWork(work: GpuWork): void {
  if (work.mark === state.mark) return
  work.mark = state.mark
  state.unfinished.add(work)
}

/** Returns a mark that tells the work added from now on from earlier work. */
export function markGpuWork(): number {
  return ++state.mark
}

async function finish(work: GpuWork): Promise<void> {
  const { mark } = work
  try {
    await work.finish()
  } catch {
    // A lost device has no work left.
  }
  if (work.mark === mark) state.unfinished.delete(work)
}

function settle(wanted: (work: GpuWork) => boolean): Promise<unknown> | undefined {
  if (!state.unfinished.size) return undefined
  const waiting = [...state.unfinished].filter(wanted)
  markGpuWork()
  return waiting.length ? Promise.all(waiting.map(finish)) : undefined
}

/** Waits for every device and context that was given work since `mark`. Undefined if there is none. */
export function settleGpu(mark = 0): Promise<unknown> | undefined {
  return settle((work) => work.mark >= mark)
}

/** The same for compiles alone. */
export function settleCompiles(mark = 0): Promise<unknown> | undefined {
  return settle((work) => work.compiles === true && work.mark >= mark)
}

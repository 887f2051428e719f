// The file through which the workers in Node tell Vitest's process of their progress. A write to it is synchronous in
// every pool and on every system. Each worker has a part: a line on its file, the results that Vitest has not sent
// yet, and a line on what is running now.
import type { ProgressMessage, ProgressState, TaskOutcome } from '../protocol.js'
import { files } from '../util/files.js'
import { nodeApi } from '../util/node-api.js'
import type { SendProgress } from './progress.js'

/** In bytes. The file is sparse, and the results of a tenth of a second take far less. */
const PART = 2 ** 20
const ROOM_FOR_STATE = 2 ** 16
const MOST_PLACES = 256
const END = '\0'

export interface BoardPart {
  file: NonNullable<ProgressMessage['file']>
  state: ProgressState
  readOutcomes: () => TaskOutcome[]
}

/** `place` is Vitest's id of the worker in its pool, from 1 on. */
export function boardWriter(file: number, place: number): SendProgress {
  const start = place * PART
  let outcomesAt = start
  let stateAt = start
  const { byteLength } = nodeApi!
  return ({ file: testFile, outcomes, isReset, ...state }) => {
    const head = testFile ? `${JSON.stringify(testFile)}\n` : ''
    if (head) outcomesAt = start + byteLength(head)
    const at = head ? start : isReset ? outcomesAt : stateAt
    const results = outcomes.length ? `${JSON.stringify(outcomes)}\n` : ''
    // The line on what is running must always find room, so results that do not fit are left out.
    const lines = head + (at - start + byteLength(results) < PART - ROOM_FOR_STATE ? results : '')
    try {
      files!.writeSync(file, `${lines}${JSON.stringify(state)}${END}`, at)
      stateAt = at + byteLength(lines)
    } catch {
      // The disk may be full.
    }
  }
}

/** Undefined for a part that is empty, or that is being written. */
export function readBoard(file: number, place: number, buffer: Buffer): BoardPart | undefined {
  const size = files!.readSync(file, buffer, 0, buffer.length, place * PART)
  const [head, ...lines] = buffer.toString('utf8', 0, buffer.subarray(0, size).indexOf(END)).split('\n')
  try {
    const state = JSON.parse(lines.pop()!) as ProgressState
    const readOutcomes = (): TaskOutcome[] => lines.flatMap((line) => JSON.parse(line) as TaskOutcome[])
    return { file: JSON.parse(head!) as BoardPart['file'], state, readOutcomes }
  } catch {
    return undefined
  }
}

/**
 * Counts the time that the run has spent inspecting tests that timed out. The board's first part belongs to no worker,
 * and holds those ms for each place, with the pages at place 0. The function returned adds to one place, and gives the
 * sum of all. With no file, it counts for its own worker only.
 */
export function lookTimeCounter(file: number | undefined, place: number): (ms: number) => number {
  const times = new Float64Array(MOST_PLACES)
  const at = place % MOST_PLACES
  const size = Float64Array.BYTES_PER_ELEMENT
  return (ms) => {
    try {
      if (file !== undefined) files!.readSync(file, times.fill(0), 0, times.byteLength, 0)
      times[at]! += ms
      if (file !== undefined) files!.writeSync(file, times, at * size, size, at * size)
    } catch {
      return Infinity // the run's time is not known, so no more is spent
    }
    return times.reduce((sum, time) => sum + time)
  }
}

/** Reads the parts of all workers. */
export function boardReader(file: number): () => BoardPart[] {
  const buffer = Buffer.allocUnsafeSlow(PART)
  return () => {
    const places = Math.ceil(files!.fstatSync(file).size / PART)
    return Array.from({ length: places }, (_, place) => (place ? (readBoard(file, place, buffer) ?? []) : [])).flat()
  }
}

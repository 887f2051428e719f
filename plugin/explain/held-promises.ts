// The commonest hang is a promise that nothing holds, such as one whose `resolve` was forgotten. The function that
// awaits it is collected before a snapshot can show its line. Holding every pending promise keeps that function alive,
// but makes each `await` three times slower. So it is done only during a global set-up or teardown, and for a task that has hung
// in this way before.
import { files } from '../util/files.js'
import { fingerprint } from '../util/fingerprint.js'
import { nodeApi } from '../util/node-api.js'
import type { Undo } from '../util/patch.js'
import { runtime } from '../util/realm.js'
import type { Task } from '../vitest/types.js'

/** Keeps each promise that is made from now on alive until it settles, or until the undo. */
export function holdPendingPromises(): Undo {
  if (runtime !== 'Node') return () => {}
  const pending = new Set<Promise<unknown>>()
  return nodeApi!.promiseHooks.createHook({
    init: (promise) => void pending.add(promise),
    settled: (promise) => void pending.delete(promise),
  }) as Undo
}

/** The notes only improve a message, so a cache folder that cannot be read or written is no error. */
function ignoringErrors<T>(call: () => T): T | undefined {
  try {
    return call()
  } catch {
    return undefined
  }
}

const keyOf = ({ file, fullName }: Task): string => fingerprint(`${file.projectName} ${fullName}`)

/**
 * Remembers the tasks that have hung on a promise which nothing holds: in memory for a retry, and as empty files in
 * Vitest's cache for the next run.
 */
export class HangNotes {
  readonly #folder: string | undefined
  readonly #keys: Set<string>
  readonly #holding = new Map<Task, Undo>()

  /** `folder` is undefined if Vitest's cache is switched off. */
  constructor(folder: string | undefined) {
    this.#folder = folder
    this.#keys = new Set(folder && files!.existsSync(folder) ? ignoringErrors(() => files!.readdirSync(folder)) : [])
  }

  /** Notes a task that has hung, and returns the sentence that says when its line will be given. */
  add(task: Task): string {
    const folder = this.#folder
    this.#keys.add(keyOf(task))
    const isSaved = ignoringErrors(() => {
      files!.mkdirSync(folder!, { recursive: true })
      files!.closeSync(files!.openSync(`${folder}/${keyOf(task)}`, 'w'))
      return true
    })
    return isSaved ? 'A retry, or the next run, will give its line.' : 'A retry will give its line.'
  }

  onAttemptStart(task: Task): void {
    if (this.#keys.size && this.#keys.has(keyOf(task))) this.#holding.set(task, holdPendingPromises())
  }

  onAttemptEnd(task: Task, hasTimedOut: boolean): void {
    const release = this.#holding.get(task)
    if (!release) return
    release()
    this.#holding.delete(task)
    if (hasTimedOut) return
    this.#keys.delete(keyOf(task))
    if (this.#folder) ignoringErrors(() => files!.unlinkSync(`${this.#folder}/${keyOf(task)}`))
  }
}

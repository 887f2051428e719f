import type { Vitest } from 'vitest/node'

/** Vitest never empties its `onClose` list, so after each change of config in watch mode it calls every entry again. */
export function onceClosed(vitest: Vitest, cleanUp: () => unknown): void {
  let isClosed = false
  vitest.onClose(async () => {
    if (isClosed) return
    isClosed = true
    await cleanUp()
  })
}

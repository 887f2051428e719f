// Vitest's console collects what a test logs, and sends it in a microtask (packages/vitest/src/runtime/console.ts). A
// thread that blocks for good never gets to that, so a copy is kept until then.
import type { UnsentLog } from '../protocol.js'
import type { Patches } from '../util/patch.js'
import { afterThisCode } from '../util/realm.js'

/** Of a loop that logs in each turn, the last lines are kept. */
const MOST_KEPT = { logs: 50, characters: 500 }

/** The function returned gives what Vitest has not sent yet. */
export function keepUnsentLogs(patches: Patches): () => UnsentLog[] {
  const logs: UnsentLog[] = []
  for (const type of ['stdout', 'stderr'] as const) {
    const stream = Object(Reflect.get(console, `_${type}`)) as object
    // With `disableConsoleIntercept` this is the process's own stream, which does not have the method itself.
    if (!Object.hasOwn(stream, '_write')) continue
    patches.method('consoleOutput', stream, '_write', (proceed, [data]) => {
      if (!logs.length) afterThisCode(() => (logs.length = 0))
      const content = (data as Buffer).toString('utf8', 0, MOST_KEPT.characters)
      if (logs.push({ type, content }) > MOST_KEPT.logs) logs.shift()
      return proceed()
    })
  }
  return () => logs
}

// The pages, as the watchdog sees them.
import { setTimeout } from 'node:timers/promises'
import type { ProgressState, TaskOutcome } from '../protocol.js'
import { ABANDON } from '../vitest/browser/abandon.js'
import { Page, PageServer } from '../vitest/browser/channel-server.js'
import type { Watched } from './watchdog.js'

/** In ms. A page that is free, or held at a breakpoint, answers the DevTools protocol well within it. */
const LONGEST_ANSWER = 1000
/**
 * How often a page's script is terminated. A timer of the test's may enter the loop again before the page hears that
 * its file is over.
 */
const MOST_TRIES = 10

interface PageProgress {
  fileId: string
  state: ProgressState
  outcomes: TaskOutcome[]
}

const answers = (asking: Promise<unknown>): Promise<boolean> =>
  Promise.race([asking.then(() => true), setTimeout(LONGEST_ANSWER, false, { ref: false })])

/** Follows the progress of a server's pages. The function returned lists them for the watchdog. */
export function watchPages(server: PageServer, cpuWaitIn: (page: Page, ms: number) => number): () => Watched[] {
  const pages = new Map<Page, PageProgress>()

  server.onOpen((page) => {
    // Connect to DevTools at once, as a page that is already blocked would not let the protocol connect.
    void page.devTools()
    return () => pages.delete(page)
  })
  server.handle('progress', ({ file, outcomes, isReset, ...state }, page) => {
    const before = pages.get(page)
    const fileId = file?.id ?? before?.fileId
    if (!fileId) return
    const unsent = isReset ? [] : before!.outcomes
    for (const outcome of outcomes) unsent.push(outcome)
    pages.set(page, { fileId, state, outcomes: unsent })
  })

  async function stop(page: Page): Promise<(() => unknown) | undefined> {
    const { send } = (await page.devTools()) ?? {}
    if (!send) return undefined
    const call = (step: string): Promise<unknown> =>
      send('Runtime.evaluate', { expression: `globalThis[Symbol.for('${ABANDON}')].${step}()` })
    for (let tries = 0; tries < MOST_TRIES && !(await answers(call('stop'))); tries++) {
      void send('Runtime.terminateExecution')
    }
    return () => (pages.delete(page), call('release'))
  }

  async function ask(page: Page): Promise<'paused' | undefined> {
    const { send } = (await page.devTools()) ?? {}
    return send && (await answers(send('Runtime.evaluate', { expression: '0' }))) ? 'paused' : undefined
  }

  return () =>
    Array.from(pages, ([page, { fileId, state, outcomes }]) => ({
      key: `${page.session} ${fileId}`,
      what: 'page',
      fileId,
      state,
      outcomes: () => pages.get(page)?.outcomes ?? outcomes,
      ask: () => ask(page),
      cpuWaitIn: (ms) => cpuWaitIn(page, ms),
      stop: () => stop(page),
    }))
}

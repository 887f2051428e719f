// Playwright times an action in Vitest's process. When that timer runs out, the page is asked how much time is left by
// its own clock, and the action gets that much more. So it is sent once, and its error is Playwright's own.
// Playwright's timer is known by the source text of its callback, which rejects the private `_forceAbortPromise` (see
// lib/coreBundle.js in playwright-core).
import { AsyncLocalStorage } from 'node:async_hooks'
import { clearTimeout, setTimeout } from 'node:timers'
import type { TestProject } from 'vitest/node'
import { errorText } from '../../util/format.js'
import { reportMissing } from '../../util/patch-table.js'
import { Patches } from '../../util/patch.js'
import type { PageServer } from './channel-server.js'
import { actionKey, actionName, type PageEvents } from './channel.js'

/** In ms. A page that is still loading misses a question, so it is repeated. */
const ASK_AGAIN_AFTER = 500
const SHORTEST_EXTENSION = 20
const PLAYWRIGHTS_TIMER = /_forceAbortPromise\.reject\(timeoutError\)/

const running = new AsyncLocalStorage<Action>()
const answerTo = new Map<number, (left: number) => void>()
let lastId = 0

function ask(server: PageServer, session: string, question: PageEvents['actionDue']): Promise<number> {
  return new Promise((resolve) => {
    const reminder = setTimeout(() => {
      server.pageOf(session)?.send('actionDue', question)
      reminder.refresh()
    }, ASK_AGAIN_AFTER).unref()
    answerTo.set(question.id, (left) => {
      answerTo.delete(question.id)
      clearTimeout(reminder)
      resolve(left)
    })
    server.pageOf(session)?.send('actionDue', question)
  })
}

class Action {
  readonly #askPage: (timeout: number) => Promise<number>
  hasTimer = false
  #ended = false
  #verdict: Promise<Error | undefined> | undefined

  constructor(askPage: (timeout: number) => Promise<number>) {
    this.#askPage = askPage
  }

  /** Called as Playwright's timer runs out. `expire` is that timer's own callback. */
  onDue(timeout: number, expire: () => void): void {
    if (this.#ended) return expire()
    this.#verdict = this.#askPage(timeout).then((left) => {
      if (left <= 0) {
        expire()
        return new Error(`Timeout ${timeout}ms exceeded.`)
      }
      if (!this.#ended) setTimeout(() => this.onDue(timeout, expire), Math.max(left, SHORTEST_EXTENSION)).unref()
      return undefined
    })
  }

  /** A page that is blocked answers only once the action is over, and may say that it took too long. */
  async run(send: () => unknown): Promise<unknown> {
    try {
      const result = await running.run(this, send)
      const error = await this.#verdict
      if (error) throw error
      return result
    } catch (error) {
      if (!this.hasTimer && /Timeout \d+ms exceeded/.test(errorText(error))) reportMissing('playwrightTimer')
      throw error
    } finally {
      this.#ended = true
    }
  }
}

let takesTimers = false

function takeOverPlaywrightsTimers(): void {
  if (takesTimers) return
  takesTimers = true
  globalThis.setTimeout = new Proxy(globalThis.setTimeout, {
    apply(real, self, args: [() => void, number]): unknown {
      const [callback, ms] = args
      const action = running.getStore()
      if (!action || !PLAYWRIGHTS_TIMER.test(String(callback))) return Reflect.apply(real, self, args)
      action.hasTimer = true
      return real(() => action.onDue(Math.ceil(ms), callback), ms)
    },
  })
}

/** Call it once the project's browser server exists. */
export function pauseActionTimers({ browser }: TestProject, server: PageServer): void {
  if (!browser) return
  takeOverPlaywrightsTimers()
  server.handle('actionTimeLeft', ({ id, left }) => answerTo.get(id)?.(left))
  new Patches().method('commands', browser, 'triggerCommand', function (proceed, args) {
    const [command, { sessionId: session }, ...given] = args as [string, { sessionId: string }, ...unknown[]]
    // The user's own commands are left alone.
    if (!actionName(command)) return proceed()
    const action = actionKey(command, given)
    const askPage = (timeout: number): Promise<number> => ask(server, session, { id: ++lastId, action, timeout })
    return new Action(askPage).run(proceed)
  })
}

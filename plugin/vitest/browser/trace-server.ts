// A browser has one trace at a time, for all its pages. It runs while any page wants it, and gives way to the user's
// own.
import { CATEGORIES, compilesByThread, type ThreadCompiles, type V8Event } from '../../sources/v8/events.js'
import type { DevTools } from '../../util/inspector.js'
import { patchOnce } from '../../util/patch.js'
import { Page, PageServer } from './channel-server.js'
import { TRACE_MARK } from './channel.js'
import { type CdpSession, devToolsOver, isPlaywrightChromium } from './provider.js'

/** The part of Playwright's browser that this needs. */
interface Browser {
  newBrowserCDPSession(): Promise<CdpSession>
}

/** Where a page's events are, and how its clock differs from the trace's. */
interface Renderer {
  pid: number
  tid: number
  offset: number
}

/** The trace includes performance marks, as those tell which process is which page's. */
const CONFIG = {
  traceConfig: { includedCategories: [CATEGORIES.wasm, 'blink.user_timing'], excludedCategories: ['*'] },
}

class BrowserTrace {
  readonly #session: DevTools
  readonly #users = new Set<Page>()
  readonly #renderers = new WeakMap<Page, Renderer>()
  /** The events of each process, kept until its page reads them. */
  readonly #unread = new Map<number, V8Event[]>()
  #queue: Promise<unknown> = Promise.resolve()
  #isOn = false

  constructor(browser: Browser, session: CdpSession) {
    this.#session = devToolsOver(session)
    this.#session.on<{ value: V8Event[] }>('Tracing.dataCollected', ({ value }) => {
      for (const event of value.filter(({ name }) => name.startsWith('wasm.') || name.startsWith(TRACE_MARK))) {
        if (!this.#unread.get(event.pid)?.push(event)) this.#unread.set(event.pid, [event])
      }
    })
    traces.add(this)
    giveWayToUsersTraces(browser, session)
  }

  /**
   * Starts and ends one trace. A browser's first start needs each page's thread, and so would hang for a page that is
   * blocked on a request for it.
   */
  warmUp(): Promise<unknown> {
    return this.inTurn(() => this.#start().then(() => this.end()))
  }

  inTurn<T>(step: () => Promise<T>): Promise<T> {
    const done = this.#queue.then(step)
    this.#queue = done.catch(() => {})
    return done
  }

  async end(): Promise<void> {
    if (!this.#isOn) return
    this.#isOn = false
    const { on, send } = this.#session
    await new Promise((resolve) => {
      const stopListening = on('Tracing.tracingComplete', () => resolve(stopListening()))
      void send('Tracing.end').then((answer) => answer ?? resolve(stopListening()))
    })
  }

  watch(page: Page, isOn: boolean): Promise<void> {
    return this.inTurn(async () => {
      this.#users[isOn ? 'add' : 'delete'](page)
      if (this.#users.size) return this.#start()
      await this.end()
      this.#unread.clear()
    })
  }

  read(page: Page, markedAt: number | undefined): Promise<ThreadCompiles[] | undefined> {
    return this.inTurn(async () => {
      await this.end()
      await this.#start()
      const mark = [...this.#unread.values()].flat().findLast(({ name }) => name === TRACE_MARK + page.session)
      if (mark && markedAt) {
        this.#renderers.set(page, { pid: mark.pid, tid: mark.tid, offset: markedAt - mark.ts / 1000 })
      }
      const renderer = this.#renderers.get(page)
      if (!renderer) return undefined
      const threads = compilesByThread(this.#unread.get(renderer.pid)?.splice(0) ?? [], renderer.offset)
      return Array.from(threads, ([tid, compiles]) => (tid === renderer.tid ? compiles : { ...compiles, worker: tid }))
    })
  }

  /** Starting fails while the user's own trace runs, and is tried again at the next `read` or `watch`. */
  async #start(): Promise<void> {
    this.#isOn ||= (await this.#session.send('Tracing.start', CONFIG)) !== undefined
  }
}

const traces = new Set<BrowserTrace>()

/**
 * Ends the plugin's traces before the user starts one. Vitest's `cdp()` and the user's own commands both come through
 * Playwright's `CDPSession.send` or `Browser.startTracing`, so those are patched.
 */
function giveWayToUsersTraces(browser: Browser, session: CdpSession): void {
  function afterEnding(start: () => unknown, [trace, ...others] = [...traces]): Promise<unknown> {
    return trace
      ? trace.inTurn(() =>
          trace
            .end()
            .catch(() => {})
            .then(() => afterEnding(start, others)),
        )
      : Promise.resolve(start())
  }
  const [sessions, browsers] = [session, browser].map((each) => Object.getPrototypeOf(each) as object)
  patchOnce(sessions!, 'tracing', (patches) => {
    patches.method('userTraces', sessions!, 'send', function (proceed, args) {
      const send = (): unknown => proceed()
      return args[0] === 'Tracing.start' && args[1] !== CONFIG ? afterEnding(send) : send()
    })
    patches.method('userTraces', browsers!, 'startTracing', (proceed) => afterEnding(proceed))
  })
}

/** The function returned gets the page's browser ready. Call it before the page may block. */
export function serveTraces(server: PageServer): (page: Page) => Promise<unknown> {
  const byBrowser = new WeakMap<Browser, Promise<BrowserTrace | undefined>>()
  async function open(browser: Browser): Promise<BrowserTrace> {
    const trace = new BrowserTrace(browser, await browser.newBrowserCDPSession())
    await trace.warmUp()
    return trace
  }
  async function traceOf({ project }: Page): Promise<BrowserTrace | undefined> {
    const { browser } = Object(project.browser?.provider) as { browser?: Browser | null }
    if (!browser || !isPlaywrightChromium(project)) return undefined
    if (!byBrowser.has(browser)) {
      byBrowser.set(
        browser,
        open(browser).catch(() => undefined),
      )
    }
    return byBrowser.get(browser)
  }

  server.onOpen(
    (page) => () =>
      traceOf(page)
        .then((trace) => trace?.watch(page, false))
        .catch(() => {}),
  )
  server.handle('watchTrace', async ({ isOn }, page) => (await traceOf(page))?.watch(page, isOn))
  server.handle('readTrace', async ({ markedAt }, page) => (await traceOf(page))?.read(page, markedAt))
  return traceOf
}

// A test page's end of the channel to Vitest's process.
import { asOwnWait } from '../../clock/meters/meter.js'
import { captureMethods, unspied } from '../../util/originals.js'
import { missing } from '../../util/patch-table.js'
import type { Undo } from '../../util/patch.js'
import {
  type Call,
  type CallName,
  CHANNEL_EVENT,
  CHANNEL_PATH,
  CONNECT_COMMAND,
  type DataOf,
  type HostCalls,
  type PageEvents,
} from './channel.js'

/** Vite's `import.meta.hot`. */
export interface Hot {
  on(event: string, listener: (data: never) => void): void
  off(event: string, listener: (data: never) => void): void
  send(event: string, data: unknown): void
}

export interface BrowserRunner {
  sessionId: string
  iframeId: string
  commands: { triggerCommand(command: string, args: unknown[]): Promise<unknown> }
}

type Answer<Name extends CallName> = ReturnType<HostCalls[Name]> | undefined

const FRAME = 'compile-clock'

export class HostChannel {
  readonly runner: BrowserRunner
  readonly #hot: Hot
  readonly #listeners = new Set<{ name: string; listener: (data: never) => void }>()
  readonly #replies = new Map<number, (result: never) => void>()
  // Captured before any test runs, so that no spy sees a request.
  readonly #Request = globalThis.XMLHttpRequest
  readonly #encode = globalThis.encodeURIComponent
  #lastId = 0

  private constructor(runner: BrowserRunner, hot: Hot) {
    this.runner = runner
    this.#hot = hot
    captureMethods(this.#Request.prototype, ['open', 'send'])
    this.on('reply', ({ id, result }) => {
      this.#replies.get(id)?.(result as never)
      this.#replies.delete(id)
    })
  }

  static async connect(hot: Hot | undefined): Promise<HostChannel> {
    const runner = Reflect.get(globalThis, '__vitest_browser_runner__') as BrowserRunner | undefined
    if (!runner?.sessionId || !hot) throw missing('pageSession')
    await runner.commands.triggerCommand(CONNECT_COMMAND, [location.host])
    return new HostChannel(runner, hot)
  }

  readonly #onEvent = (event: { name: string; data: never }): void => {
    for (const { name, listener } of this.#listeners) if (name === event.name) listener(event.data)
  }

  /**
   * Starts to listen. Call it for each file: Vite drops a module's `hot` listeners when the module is evaluated again,
   * as a setup file is for each test file.
   */
  listen(): void {
    this.#hot.off(CHANNEL_EVENT, this.#onEvent)
    this.#hot.on(CHANNEL_EVENT, this.#onEvent)
  }

  /**
   * The `XMLHttpRequest` for a blocking call. A service worker such as MSW's may ask the blocked page for the answer,
   * which would never come. A service worker does not control a blank frame, so such a page makes its requests from
   * one. Undefined in a browser where it controls that frame too.
   */
  #findRequest(): typeof XMLHttpRequest | undefined {
    if (!navigator.serviceWorker?.controller) return this.#Request
    // The blank frame goes into the top page, where the tests do not see it. One frame serves all files.
    const { document, frames } = window.top!
    if (!(FRAME in frames)) document.head.append(Object.assign(document.createElement('iframe'), { name: FRAME }))
    const blank = Reflect.get(frames, FRAME) as typeof globalThis
    return blank.navigator.serviceWorker?.controller ? undefined : blank.XMLHttpRequest
  }

  on<Name extends keyof PageEvents>(name: Name, listener: (data: PageEvents[Name]) => void): Undo {
    const entry = { name, listener }
    this.#listeners.add(entry)
    return () => this.#listeners.delete(entry)
  }

  tell<Name extends CallName>(name: Name, data: DataOf<Name>, id?: number): void {
    this.#hot.send(CHANNEL_EVENT, { session: this.runner.sessionId, name, data, id } satisfies Call)
  }

  call<Name extends CallName>(name: Name, data: DataOf<Name>): Promise<Answer<Name>> {
    return new Promise((resolve) => {
      this.#replies.set(++this.#lastId, resolve)
      this.tell(name, data, this.#lastId)
    })
  }

  /** Makes a call as a synchronous request. Undefined if there is no answer. */
  callBlocking<Name extends CallName>(name: Name, data: DataOf<Name>): Answer<Name> {
    const call: Call = { session: this.runner.sessionId, name, data }
    try {
      const Request = this.#findRequest()
      if (!Request) return undefined
      const request = unspied(new Request())
      request.open('GET', `${location.origin}${CHANNEL_PATH}?call=${this.#encode(JSON.stringify(call))}`, false)
      asOwnWait(() => request.send())
      return (JSON.parse(request.responseText) as { result: Answer<Name> }).result
    } catch {
      return undefined
    }
  }
}

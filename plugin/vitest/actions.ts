// Playwright times a browser action outside the page, where no timer can be paused. So when one has timed out with
// run time to spare, it is either found to have been done, or started again with what is left.
import { bus } from '../clock/bus.js'
import { captureMethods, unspied } from '../platform/originals.js'
import { Patches } from '../platform/patch.js'
import { timers } from '../platform/realm.js'
import { isRecord } from '../text/check.js'
import { errorText } from '../text/format.js'

/** The event that completes each action. Those with none only look at the page. */
const LAST_EVENT: Record<string, string | undefined> = {
  __vitest_click: 'mouseup',
  __vitest_tripleClick: 'mouseup',
  __vitest_dblClick: 'dblclick',
  __vitest_dragAndDrop: 'dragend',
  __vitest_hover: 'mousemove',
  __vitest_fill: 'input',
  __vitest_clear: 'input',
  __vitest_selectOptions: 'change',
  __vitest_upload: 'change',
  __vitest_screenshot: undefined,
}
/** Playwright makes these two events itself. Any other that is not trusted comes from the page. */
const SCRIPTED = new Set(['__vitest_selectOptions', '__vitest_upload'])
const EVENTS = ['mousemove', 'mousedown', 'mouseup', 'dblclick', 'dragend', 'keydown', 'input', 'change']
const TIMED_OUT = /Timeout \d+ms exceeded/
/** In Playwright's log: the element was ready, and the action has been sent. */
const SENT = /performing [\w ]+ action/

function watchEvents(command: string): { seen: Set<string>; stop: () => void } {
  const seen = new Set<string>()
  const note = ({ type, isTrusted }: Event): unknown => (isTrusted || SCRIPTED.has(command)) && seen.add(type)
  const target = unspied<EventTarget>(window)
  for (const type of EVENTS) target.addEventListener(type, note, true)
  return { seen, stop: () => EVENTS.forEach((type) => target.removeEventListener(type, note, true)) }
}

const hasTimeout = (arg: unknown): arg is { timeout: number } =>
  isRecord(arg) && typeof arg.timeout === 'number' && arg.timeout > 0

export function pauseBrowserActions(): void {
  const { commands = {} } = Object(Reflect.get(globalThis, '__vitest_browser_runner__')) as { commands?: object }
  captureMethods(EventTarget.prototype, ['addEventListener', 'removeEventListener'])

  async function act(command: string, timeout: number, send: (timeout: number) => unknown): Promise<unknown> {
    const read = bus.ledger.stretch()
    const { seen, stop } = watchEvents(command)
    try {
      for (let left = timeout; ;) {
        const compiledBefore = read().compile
        try {
          return await send(left)
        } catch (error) {
          if (!TIMED_OUT.test(errorText(error)) || read('settled').compile === compiledBefore) throw error
          // Events that were sent while the page was blocked come first.
          await new Promise<void>((resolve) => timers.setTimeout(resolve, 0))
          left = Math.floor(timeout - read().run)
          if (left > 0 && seen.has(LAST_EVENT[command]!)) return undefined
          if (left <= 0 || seen.size || SENT.test(errorText(error))) throw error
        }
      }
    } finally {
      stop()
    }
  }

  new Patches().method(commands, 'triggerCommand', function (original, args) {
    const [command, given = [], ...rest] = args as [string, unknown[]?]
    const options = given.findLast(hasTimeout)
    if (!options || !Object.hasOwn(LAST_EVENT, command)) return original.apply(this, args)
    const withTimeout = (timeout: number): unknown[] =>
      given.map((arg) => (arg === options ? { ...options, timeout } : arg))
    return act(command, options.timeout, (timeout) => original.call(this, command, withTimeout(timeout), ...rest))
  })
}

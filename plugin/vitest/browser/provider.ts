import type { TestProject } from 'vitest/node'
import { PREFIX } from '../../util/check.js'
import type { DevTools } from '../../util/inspector.js'

/** Calls back with the browser provider as soon as it is made, and before it launches a browser. */
export function whenProviderIsMade(
  { config: { browser } }: TestProject,
  callback: (provider: object, project: TestProject) => void,
): void {
  const { provider } = browser
  if (!provider) return
  browser.provider = {
    ...provider,
    providerFactory(project) {
      const made = provider.providerFactory(project)
      callback(made, project)
      return made
    },
  }
}

const WASM_FLAG = '--no-wasm-lazy-compilation'

interface PlaywrightProvider {
  options?: { launchOptions?: { args?: string[] } }
}

export function isPlaywrightChromium({ config: { browser } }: TestProject): boolean {
  return browser.provider?.name === 'playwright' && browser.name === 'chromium'
}

export function withWasmFlag(args: string[] = []): string[] {
  // Chromium reads only the last --js-flags.
  const flags = args.findLast((arg) => arg.startsWith('--js-flags='))
  if (flags?.includes(WASM_FLAG)) return args
  return [...args.filter((arg) => arg !== flags), flags ? `${flags} ${WASM_FLAG}` : `--js-flags=${WASM_FLAG}`]
}

/** The config holds only a copy of the provider's options, so the flag goes on the provider once it is made. */
export function launchWithEagerWasm(project: TestProject): void {
  const { name, vitest } = project
  const warn = (): void =>
    vitest.logger.warn(
      `${PREFIX} eager cannot switch off lazy Wasm compilation in ${name}. Launch Chromium with --js-flags=${WASM_FLAG}.`,
    )
  if (!isPlaywrightChromium(project)) return warn()

  whenProviderIsMade(project, (made) => {
    const { options } = made as PlaywrightProvider
    const launchOptions = { ...options?.launchOptions, args: withWasmFlag(options?.launchOptions?.args) }
    if (options) Reflect.set(made, 'options', { ...options, launchOptions })
    else warn()
  })
}

/** A session of the DevTools protocol, as Playwright and Vitest's providers give it. */
export interface CdpSession {
  send(method: string, parameters?: object): Promise<unknown>
  on(event: string, listener: (data: never) => void): unknown
  off(event: string, listener: (data: never) => void): unknown
}

export const devToolsOver = (session: CdpSession): DevTools => ({
  send: <T>(method: string, parameters?: object) =>
    (session.send(method, parameters) as Promise<T>).catch(() => undefined),
  on: (event, listener) => (session.on(event, listener), () => session.off(event, listener)),
})

interface Provider {
  getCDPSession?(session: string): Promise<CdpSession>
}

const connections = new Map<string, Promise<DevTools | undefined>>()

/** The DevTools session of a page. Undefined outside Chromium, and with a provider that has no `getCDPSession`. */
export function devToolsOf({ browser }: TestProject, session: string): Promise<DevTools | undefined> {
  async function connect(): Promise<DevTools | undefined> {
    const connection = await (browser?.provider as Provider | undefined)?.getCDPSession?.(session)
    await connection?.send('Performance.enable')
    return connection && devToolsOver(connection)
  }
  if (!connections.has(session)) {
    connections.set(
      session,
      connect().catch(() => undefined),
    )
  }
  return connections.get(session)!
}

/** Chromium's `Performance.getMetrics` for a page, in ms. Undefined once the page is gone. */
export async function readMetrics({
  send,
}: DevTools): Promise<Record<'Timestamp' | 'TaskDuration' | 'ThreadTime' | 'ProcessTime', number> | undefined> {
  const { metrics } = (await send<{ metrics: { name: string; value: number }[] }>('Performance.getMetrics')) ?? {}
  if (!metrics) return undefined
  const ms = (wanted: string): number => 1000 * (metrics.find(({ name }) => name === wanted)?.value ?? 0)
  return {
    Timestamp: ms('Timestamp'),
    TaskDuration: ms('TaskDuration'),
    ThreadTime: ms('ThreadTime'),
    ProcessTime: ms('ProcessTime'),
  }
}

// V8 takes its flags at launch, so a browser's lazy Wasm compilation can only be switched off through the provider.
import { isRecord } from '../clock/check.js'

export const WASM_FLAG = '--no-wasm-lazy-compilation'

export interface BrowserConfig {
  name?: string
  provider?: unknown
  instances?: { browser?: string }[]
}

/** Adds the flag where Playwright launches Chromium alone, and tells whether that is so. */
export function addWasmFlag({ provider, instances = [], name }: BrowserConfig): boolean {
  const browsers = instances.length ? instances.map(({ browser }) => browser) : [name]
  if (!isRecord(provider) || provider.name !== 'playwright' || !isRecord(provider.options)) return false
  if (browsers.some((browser) => browser !== 'chromium')) return false

  const launchOptions = (provider.options.launchOptions ?? {}) as { args?: string[] }
  const args = launchOptions.args ?? []
  // Chromium reads only the last --js-flags.
  const flags = args.findLast((arg) => arg.startsWith('--js-flags='))
  if (flags?.includes(WASM_FLAG)) return true
  const others = args.filter((arg) => arg !== flags)
  provider.options.launchOptions = {
    ...launchOptions,
    args: [...others, flags ? `${flags} ${WASM_FLAG}` : `--js-flags=${WASM_FLAG}`],
  }
  return true
}

// V8 takes its flags at launch, so a browser's lazy Wasm compilation can only be switched off through the provider.
import type { TestProject } from 'vitest/node'
import { PREFIX } from '../text/check.js'
import { whenProviderIsMade } from './provider.js'

const WASM_FLAG = '--no-wasm-lazy-compilation'

interface PlaywrightProvider {
  options?: { launchOptions?: { args?: string[] } }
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
  const { browser } = project.config
  const warn = (): void =>
    vitest.logger.warn(
      `${PREFIX} eager cannot switch off lazy Wasm compilation in ${name}. Launch Chromium with --js-flags=${WASM_FLAG}.`,
    )
  if (browser.provider?.name !== 'playwright' || browser.name !== 'chromium') return warn()

  whenProviderIsMade(project, (made) => {
    const { options } = made as PlaywrightProvider
    const launchOptions = { ...options?.launchOptions, args: withWasmFlag(options?.launchOptions?.args) }
    if (options) Reflect.set(made, 'options', { ...options, launchOptions })
    else warn()
  })
}

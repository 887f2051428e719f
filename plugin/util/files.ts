// Node's `fs` as it was before a test could spy on it or mock it.
import { builtin, runtimeName } from './realm.js'

const NAMES = [
  'closeSync',
  'existsSync',
  'fstatSync',
  'openSync',
  'readdirSync',
  'readFileSync',
  'readSync',
  'realpathSync',
  'unlinkSync',
  'writeSync',
] as const

type Files = Pick<typeof import('node:fs'), (typeof NAMES)[number]>

/** The native functions behind a module of Node's. Empty where they cannot be had. */
export function nativesOf(name: string): Record<string, unknown> {
  if (runtimeName() !== 'Node') return {}
  const process = builtin!('process') as NodeJS.Process & { binding(name: string): Record<string, unknown> }
  try {
    // With that flag, asking prints a warning.
    const warns =
      /pending.deprecation/i.test(`${process.execArgv.join()} ${process.env.NODE_OPTIONS}`) ||
      process.env.NODE_PENDING_DEPRECATION
    return warns ? {} : process.binding(name)
  } catch {
    return {}
  }
}

function captureFiles(): Files {
  const natives = nativesOf('fs')
  const real = { ...natives }
  function install(versions: Record<string, unknown>): void {
    for (const name in real) Reflect.set(natives, name, versions[name])
  }
  // mock-fs replaces the natives, so the real ones are put back for the length of a call.
  const unmocked =
    (fn: (...args: never[]) => unknown) =>
    (...args: never[]): unknown => {
      if (natives.open === real.open) return fn(...args)
      const mocked = { ...natives }
      install(real)
      try {
        return fn(...args)
      } finally {
        install(mocked)
      }
    }
  return Object.fromEntries(NAMES.map((name) => [name, unmocked(builtin!('fs')[name])])) as unknown as Files
}

/** Undefined outside Node. */
export const files = builtin && captureFiles()

// Node's `fs` as it was before a test could spy on it or mock it.
import { builtin, nativesOf } from './realm.js'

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

// Tells a dependency's modules from the user's own.
import { builtin } from '../../platform/realm.js'
import { decodePath } from '../../text/format.js'

const PACKAGE = /^.*[\\/]node_modules[\\/]((?:@[^\\/]+[\\/])?[^\\/]+)/

/** The package that a real path or file URL lies in. Undefined outside node_modules. */
export function packageOf(path: string): string | undefined {
  return PACKAGE.exec(decodePath(path))?.[1]?.replace('\\', '/')
}

/** Where an `import()` leads, at least as far as the package. Undefined for Node's own modules, and if nothing is there. */
export function locate(specifier: string, parentUrl: string): string | undefined {
  const { createRequire, isBuiltin } = builtin!('module')
  const { existsSync, realpathSync } = builtin!('fs')
  if (isBuiltin(specifier)) return undefined
  if (specifier.startsWith('#')) return parentUrl
  try {
    // A linked package is the user's own, and only its real path says so.
    if (/^(?:\.{0,2}\/|\w+:)/.test(specifier)) return realpathSync(new (builtin!('url').URL)(specifier, parentUrl))
    const name = /^(?:@[^/]+\/)?[^/]+/.exec(specifier)![0]
    const folder = createRequire(parentUrl)
      .resolve.paths(name)
      ?.find((each) => existsSync(`${each}/${name}`))
    return folder && realpathSync(`${folder}/${name}`)
  } catch {
    return undefined // the import reports that itself
  }
}

// Tells a dependency's modules from the user's own.
import { builtin, files } from '../../platform/realm.js'
import { decodePath } from '../../text/format.js'

const PACKAGE = /^.*[\\/]node_modules[\\/]((?:@[^\\/]+[\\/])?[^\\/]+)/

/** The package that a real path or file URL lies in. Tools run the user's own code from dot-folders such as `.vite-temp`. */
export function packageOf(path: string): string | undefined {
  const name = PACKAGE.exec(decodePath(path))?.[1]
  return name?.startsWith('.') ? undefined : name?.replace('\\', '/')
}

/** Where an `import()` leads, at least as far as the package. Undefined for Node's own modules, and if nothing is there. */
export function locate(specifier: string, parentUrl: string): string | undefined {
  const { createRequire, isBuiltin } = builtin!('module')
  const { existsSync, realpathSync } = files!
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

// Vitest's own ways of loading a module that Vite does not transform.
import { CallSite } from '../platform/call-site.js'
import { Patches, type Undo } from '../platform/patch.js'
import { notify } from '../platform/realm.js'
import { packageOf } from '../sources/imports/packages.js'
import type { LoadWatcher } from '../sources/source.js'
import { Object, Reflect } from '../text/builtins.js'

interface ModuleRunner {
  evaluator?: { vm?: { externalModulesExecutor?: { cjs?: { requireCache?: Map<string, unknown> }; esm?: object } } }
}

export function watchNodeLoads(runner: object, watcher: LoadWatcher): Undo {
  const moduleRunner = Object(Reflect.get(runner, 'moduleRunner')) as ModuleRunner
  const { evaluator = {} } = moduleRunner
  if (!('runExternalModule' in evaluator)) {
    notify("Cannot follow this Vitest's imports, so a test's import() of a dependency may count as run time.")
  }
  const patches = new Patches()

  // By the time of the load, the stack may have lost the user's import().
  const importedAt = new Map<string, CallSite>()
  patches.method(moduleRunner, 'cachedModule', function (original, args) {
    watcher.onImport()
    const url = String(args[0]).replace(/^\/@fs|\?.*/gs, '')
    if (packageOf(url) || !/^[./]/.test(url)) {
      importedAt.set(packageOf(url) ?? packageOf(`/node_modules/${url}`)!, new CallSite().release())
    }
    return original.apply(this, args)
  })
  patches.method(evaluator, 'runExternalModule', function (original, args) {
    const path = String(args[0])
    return watcher.timeImport(path, () => original.apply(this, args), importedAt.get(packageOf(path) ?? ''))
  })

  const { cjs = {}, esm = {} } = (evaluator as ModuleRunner['evaluator'])?.vm?.externalModulesExecutor ?? {}
  const uncached = ([, path]: unknown[]): string | undefined =>
    cjs.requireCache?.has(path as string) ? undefined : String(path)
  patches.method(cjs, 'loadCommonJSModule', watcher.timeRequires(uncached))
  patches.method(esm, 'evaluateModule', function (original, args) {
    watcher.onImport()
    return watcher.timeImport(String((args[0] as { identifier: string }).identifier), () => original.apply(this, args))
  })
  return patches.undo
}

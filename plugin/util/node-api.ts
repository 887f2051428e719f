// The parts of Node's API that the plugin calls beside a test, as they were before a test could mock them.
import { builtin, runtime } from './realm.js'

function pick<Module extends object, Name extends keyof Module>(module: Module, ...names: Name[]): Pick<Module, Name> {
  // Another runtime may lack a whole module.
  return Object.fromEntries(names.map((name) => [name, (Object(module) as Module)[name]])) as Pick<Module, Name>
}

function capture(load: NonNullable<typeof builtin>) {
  const { Buffer } = load('buffer')
  return {
    ...pick(load('async_hooks'), 'AsyncLocalStorage', 'AsyncResource', 'createHook', 'executionAsyncResource'),
    ...pick(load('events'), 'getEventListeners'),
    ...pick(load('module'), 'isBuiltin'),
    ...pick(load('path'), 'basename', 'dirname', 'resolve'),
    ...pick(load('perf_hooks'), 'performance'),
    ...pick(load('url'), 'fileURLToPath', 'URL'),
    ...pick(load('vm'), 'runInThisContext'),
    ...pick(load('util').types, 'isProxy'),
    promiseHooks: { ...load('v8')?.promiseHooks },
    allocate: Buffer.alloc.bind(Buffer),
    byteLength: Buffer.byteLength.bind(Buffer),
    process: load('process'),
  }
}

/** Undefined in a page. */
export const nodeApi = builtin && capture(builtin)

/**
 * The native functions behind one of Node's modules, from the deprecated `process.binding` (see
 * `lib/internal/bootstrap/realm.js` in Node). The result is empty where that call is refused, as under the permission
 * model.
 */
export function nativesOf(name: string): Record<string, unknown> {
  if (runtime !== 'Node') return {}
  const process = nodeApi!.process as NodeJS.Process & { binding(name: string): Record<string, unknown> }
  // Under --pending-deprecation, `process.binding` would print a warning (DEP0111).
  const wasSilent = process.noDeprecation
  if (!wasSilent) process.noDeprecation = true
  try {
    return process.binding(name)
  } catch {
    return {}
  } finally {
    if (!wasSilent) Reflect.deleteProperty(process, 'noDeprecation')
  }
}

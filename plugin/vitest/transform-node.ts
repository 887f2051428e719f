// In Node, Vitest's module runner asks the host for each module through `__vitest_worker__.rpc.fetch`.
import { bus } from '../clock/bus.js'
import { CallSite } from '../platform/call-site.js'
import { whenDone } from '../platform/outcome.js'
import { Patches, type Undo } from '../platform/patch.js'
import { Object, Reflect } from '../text/builtins.js'
import { moved } from './moved.js'

type Fetch = (id: string, importer: unknown, environment: unknown, options?: { cached?: boolean }) => Promise<object>

/** Makes each transform a span until the undo. Evaluation comes after the fetch, and stays run time. */
export function watchNodeTransforms(runner: object, labelOf: (id: string) => string): Undo {
  const worker = Reflect.get(globalThis, '__vitest_worker__') as { rpc?: { fetch?: Fetch } } | undefined
  const rpc = worker?.rpc
  if (!worker || typeof rpc?.fetch !== 'function') throw moved('the call that fetches modules was not found')

  // By the time of the fetch, the stack may have lost the user's import().
  const patches = new Patches()
  const importedAt = new Map<unknown, CallSite>()
  patches.method(Object(Reflect.get(runner, 'moduleRunner')) as object, 'cachedModule', function (original, args) {
    importedAt.set(args[0], new CallSite())
    return original.apply(this, args)
  })

  /** What Vite could not find, or left to Node. Asking for it again transforms nothing. */
  const untransformed = new Set<string>()
  const fetch: Fetch = (...args) => {
    const [id, , , options] = args
    if (options?.cached || untransformed.has(id)) return rpc.fetch!(...args)
    const callSite = (importedAt.get(id) ?? new CallSite()).release()
    const span = bus.open({ kind: 'transform', label: labelOf(id), counting: 'leaf', callSite }, 'background')
    async function call(): Promise<object> {
      untransformed.add(id)
      const result = await rpc!.fetch!(...args)
      if ('externalize' in result) span.counting = 'never'
      else untransformed.delete(id)
      return result
    }
    return whenDone(call, (error) => bus.close(span, error))
  }
  worker.rpc = new Proxy(rpc, { get: (target, key): unknown => (key === 'fetch' ? fetch : Reflect.get(target, key)) })
  patches.add(() => (worker.rpc = rpc))
  return patches.undo
}
